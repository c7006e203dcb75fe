"""Gene sequences reach the networks as sparse, integer counts of k-mers."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from skdeep import (
    AutoencoderTransformer,
    DBNClassifier,
    DeepAutoencoder,
    DeepMLPClassifier,
    RBMTransformer,
)


def sequences(count, seed):
    """Random bases, of any length, around three copies of the class's motif."""
    rng, motifs = np.random.default_rng(seed), ["TATAATGC", "GGCCAATC", "CACGTGAC"]
    labels = rng.choice(motifs, count)

    def spacer():
        return "".join(rng.choice(list("ACGT"), rng.integers(5, 25)))

    return [motif.join(spacer() for _ in range(4)) for motif in labels], labels


TRAIN, TEST = sequences(150, seed=0), sequences(100, seed=1)


def steps(layer, binary=False):
    counter = CountVectorizer(analyzer="char", ngram_range=(4, 4), binary=binary)
    return counter, layer(32, random_state=0), layer(16, random_state=0)


@pytest.mark.parametrize("layer", [AutoencoderTransformer, RBMTransformer])
@pytest.mark.parametrize("binary", [False, True])
def test_counts_feed_a_chain(layer, binary):
    model = make_pipeline(*steps(layer, binary), DeepMLPClassifier(random_state=0))
    model.fit(*TRAIN)
    assert model[1].visible_ == ("bernoulli" if binary else "gaussian")
    assert [len(weights) for weights in model[-1].coefs_] == [256, 32, 16]
    assert model.score(*TEST) > 0.95


def test_sequences_feed_explicit_layers_with_unlabelled_ones():
    pretrain = make_pipeline(*steps(AutoencoderTransformer))
    model = DeepMLPClassifier(pretrain=pretrain, random_state=0)
    model.fit(TRAIN[0][:20], TRAIN[1][:20], X_unlabeled=TRAIN[0][20:])
    assert model.n_pretrained_layers_ == 2
    assert model.score(*TEST) > 0.95


def test_reconstructions_and_samples_are_tables_of_counts():
    pretrain = make_pipeline(*steps(RBMTransformer))
    coder = DeepAutoencoder(pretrain=pretrain, random_state=0).fit(TRAIN[0])
    network = DBNClassifier(pretrain=pretrain, random_state=0).fit(*TRAIN)
    counts = coder.pretrain_[0].transform(TEST[0])
    echo = coder.inverse_transform(coder.transform(TEST[0]))
    for table in echo, network.sample(TEST[1], random_state=0):
        assert table.shape == counts.shape
        assert table.mean() == pytest.approx(counts.mean(), rel=0.1)
