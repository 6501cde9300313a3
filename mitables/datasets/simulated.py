"""Simulated studies."""

import numpy as np
import pandas as pd

from mitables.errors import check_whole

PATIENTS, CONTROLS_LOW, CONTROLS_HIGH = 54, 241, 369


def simulate_snp_study(seed: int = 0) -> pd.DataFrame:
    """A simulated study in the shape of the one in "Feature Selection by Mutual Information".

    No real person or gene is in it. It has 664 subjects, of whom 54 are patients (`depressed`);
    165 SNP counts; 41 questionnaire items; and `age`.

    `snp001` and `snp002` are interchangeable: each is 7 or less in all the patients and in the
    same 241 controls, and above 7 in the other 369, so each quasi-separates. `snp003` to `snp008`
    follow them loosely and add nothing. Patients are older, and score higher on `st1`, `st11`,
    `bdi1` and `bdi21`; the other items follow those four loosely. The other SNPs are noise.

    Parameters
    ----------
    seed : int
        Each gives another study of the same design.

    Returns
    -------
    DataFrame
        A row for each subject.

    Examples
    --------
    >>> simulate_snp_study().shape
    (664, 208)
    """
    check_whole("seed", seed, least=0)
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat([0, 1, 2], [PATIENTS, CONTROLS_LOW, CONTROLS_HIGH]))
    patient, high, n = group == 0, group == 2, group.size

    snps = rng.poisson(rng.uniform(2, 20, 165), (n, 165))
    snps[:, :2] = rng.integers(0, 8, (n, 2)) + 8 * high[:, None]
    snps[:, 2:8] = rng.poisson(6 + 3 * high[:, None], (n, 6))

    names = [f"st{i}" for i in range(1, 21)] + [f"bdi{i}" for i in range(1, 22)]
    telling = [names.index(name) for name in ("st1", "st11", "bdi1", "bdi21")]
    symptoms = rng.normal(1.0 * patient[:, None], 1, (n, 4))
    answers = np.digitize(symptoms, [0, 0.8, 1.6])
    followed = answers[:, np.arange(len(names)) % 4]
    items = np.digitize(rng.normal(0.3 * followed, 1), [0.2, 1, 1.8])
    items[:, telling] = answers
    items[:, :20] += 1  # the anxiety items run from 1 to 4, the depression items from 0 to 3

    study = pd.DataFrame(
        np.hstack([snps, items]), columns=[*(f"snp{i:03}" for i in range(1, 166)), *names]
    )
    age = 17 + rng.gamma(np.where(patient, 3, 1), 7).astype(int)
    study = study.assign(age=np.minimum(age, 80), depressed=np.where(patient, "yes", "no"))
    study.attrs["source"] = f"Simulated by mitables, with seed {seed}."
    return study
