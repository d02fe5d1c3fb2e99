use sapwood::{Error, Params, Stepped};

use crate::{ROWS, regression, rounds, trees};

#[test]
fn steps_add_up_to_a_whole_fit() {
    let table = trees();
    let mut trainer = regression(&table, rounds(3)).trainer().unwrap();
    assert!(matches!(trainer.step(None, None).unwrap(), Stepped::Centred { .. }));
    while trainer.rounds() < 3 {
        trainer.step(Some(trainer.stamp()), None).unwrap();
    }
    let whole = regression(&table, rounds(3)).run().unwrap();
    assert_eq!(trainer.model().predict(&table).unwrap(), whole.predict(&table).unwrap());
}

#[test]
fn a_stale_stamp_changes_nothing() {
    let table = trees();
    let mut trainer = regression(&table, rounds(3)).trainer().unwrap();
    let old = trainer.stamp();
    trainer.grow(Some(old), None).unwrap();
    let before = (trainer.stamp(), trainer.stats(), trainer.model().to_bytes());
    assert!(matches!(trainer.grow(Some(old), None), Err(Error::StaleStamp { .. })));
    assert_eq!((trainer.stamp(), trainer.stats(), trainer.model().to_bytes()), before);
}

#[test]
fn rows_follow_a_tree_as_it_grows() {
    let table = trees();
    let params = Params { layer_by_layer: Some(true), ..rounds(1) };
    let mut trainer = regression(&table, params).trainer().unwrap();
    let mut nodes = trainer.partition(0, &table).unwrap();
    assert_eq!(nodes, [0; ROWS]);
    for _ in 0..4 {
        let above = nodes.clone();
        trainer.grow(None, None).unwrap();
        trainer.resume_partition(0, &table, &mut nodes).unwrap();
        assert_ne!(nodes, above);
        assert_eq!(nodes, trainer.partition(0, &table).unwrap());
    }
    let model = trainer.model();
    assert_eq!(model.partition(0, &table).unwrap(), nodes);
    assert_eq!(model.apply(&table).unwrap().column(0).to_vec(), nodes);
    assert!(model.partition(1, &table).is_err());
}
