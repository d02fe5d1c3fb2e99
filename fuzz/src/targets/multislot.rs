use sapwood::Cancel;
use sapwood::retriever::{RecordSampler, Records, RowWriter, Sampling};

use super::{Target, paddle};

/// MultiSlot text, through the layer-wise sampler and back to text.
pub const MULTISLOT: Target = Target { name: "multislot", seeds, check };

fn seeds() -> Vec<Vec<u8>> {
    let texts = [
        "1 u1 3 1 2 3 1 4 1 1 1 0.5\n1 u2 1 0 1 9 1 1 2 -1e3 7\n",
        "\u{feff}1 a 2 5 18446744073709551615\t1 2 1 3 1 nan\r\n\r\n1 b 1 7 1 0 1 1 1 2",
    ];
    texts.map(Vec::from).into()
}

fn check(bytes: &[u8]) -> bool {
    let sampler = RecordSampler {
        sampling: Sampling { with_hierarchy: true, ..Sampling::default() },
        sample_slot: "item".into(),
        label_slot: "label".into(),
        history_slots: vec!["history".into()],
        shuffle: bytes.len().is_multiple_of(2),
        cancel: Cancel::default(),
    };
    let slots = "id:text,history,item,label,price:float".parse().unwrap();
    let records = Records::MultiSlot { text: Box::new(bytes), path: "records".into(), slots };
    let mut written = Vec::new();
    let counts = sampler.run(&paddle::tree(9, 3), records, RowWriter::text(&mut written));
    let lines = written.iter().filter(|&&byte| byte == b'\n').count();
    counts.map(|counts| assert_eq!(counts.rows, lines as u64)).is_ok()
}
