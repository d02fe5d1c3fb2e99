import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw


def test_steps_add_up_to_a_fit(classifier, plots):
    X, y = plots[0], plots[1] > 1
    estimator = classifier(n_estimators=3)
    trainer = sw.Trainer(estimator, X, y)
    assert trainer.step().centered
    while trainer.rounds < 3:
        trainer.step()
    assert not hasattr(estimator, "classes_")
    assert_array_equal(trainer.model().predict_proba(X), estimator.fit(X, y).predict_proba(X))
    assert trainer.model().classes_.tolist() == [False, True]
    assert trainer.stats().num_trees == 1 + 3
    assert trainer.stale_statistics == 0


def test_a_stale_stamp_changes_nothing(regressor, plots):
    trainer = sw.Trainer(regressor(), *plots)
    old = trainer.stamp
    trainer.center(stamp=old)
    before = trainer.stamp, trainer.stats()
    for change in (trainer.step, trainer.center, trainer.grow):
        with pytest.raises(sw.StaleStampError, match=f"stamp {old} is stale"):
            change(stamp=old)
    assert (trainer.stamp, trainer.stats()) == before


def test_the_caller_chooses_the_learning_rate(regressor, plots):
    def one_layer(rate):
        trainer = sw.Trainer(regressor(center_bias=False, layer_by_layer=True), *plots)
        trainer.grow(learning_rate=rate)
        return trainer.model().predict(plots[0])

    assert_allclose(one_layer(0.5), 2 * one_layer(0.25), rtol=1e-5)
    assert one_layer(0.5).std() > 0
    with pytest.raises(sw.ParameterError, match="learning_rate"):
        one_layer(-1)


def test_rows_resume_from_their_nodes(regressor, plots):
    X, y = plots
    trainer = sw.Trainer(regressor(), X, y)
    nodes = trainer.partition(X, 0)
    for layer in range(3):
        assert len(set(nodes)) == 2**layer
        trainer.grow()
        nodes = trainer.partition(X, 0, nodes)
        assert_array_equal(nodes, trainer.partition(X, 0))
    with pytest.raises(sw.DataError, match="node"):
        trainer.partition(X, 0, nodes + 100)
