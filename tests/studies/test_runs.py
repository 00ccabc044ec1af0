import numpy as np
import pandas as pd
import pytest

from madgp.errors import MadgpError
from madgp.studies.benchmarks import fits
from madgp.studies.benchmarks.runs import Task, complete


def tasks(count, performed):
    def perform(seed):
        performed.append(seed)
        return {"r2": 1 / (seed + 3), "solved": seed > 0, "formula": 'f(a, "b")'}

    keys = ({"name": "NA", "code": "007", "settings": "", "seed": seed} for seed in range(count))
    return [Task(key, lambda seed=key["seed"]: perform(seed)) for key in keys]


def test_a_resumed_benchmark_repeats_nothing_and_equals_an_unbroken_one(tmp_path):
    performed, path = [], tmp_path / "runs.csv"
    complete(tasks(2, performed), path)
    resumed = complete(tasks(4, performed), path)
    assert performed == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(resumed, complete(tasks(4, []), tmp_path / "other.csv"))
    assert len(complete(tasks(1, performed), path)) == 1
    assert len(pd.read_csv(path)) == 4


def test_half_a_run_is_done_again(tmp_path):
    path = tmp_path / "runs.csv"
    complete(tasks(3, []), path)
    whole, performed = path.read_bytes(), []
    path.write_bytes(whole[:-25])
    complete(tasks(3, performed), path)
    assert performed == [2]
    assert path.read_bytes() == whole


@pytest.mark.parametrize("content", [b"a,b\n1,2", b"notes", b"\xff\xfe\x00\n"])
def test_another_file_is_left_alone(tmp_path, content):
    (path := tmp_path / "runs.csv").write_bytes(content)
    with pytest.raises(MadgpError, match="choose another --out"):
        complete(tasks(1, []), path)
    assert path.read_bytes() == content


def count(tmp_path, *microjoules):
    for zone, name in enumerate(["package-0", "package-1", "psys"]):
        (folder := tmp_path / f"intel-rapl:{zone}").mkdir(exist_ok=True)
        (folder / "name").write_text(name)
        (folder / "max_energy_range_uj").write_text("10000000\n")
        (folder / "energy_uj").write_text(f"{microjoules[zone]}\n")


def test_energy_is_summed_over_packages_whose_counters_wrap(tmp_path, monkeypatch):
    monkeypatch.setattr(fits, "POWERCAP", tmp_path)
    assert np.isnan(fits.energy_meter()())
    count(tmp_path, 1_000_000, 9_000_000, 0)
    joules = fits.energy_meter()
    count(tmp_path, 3_000_000, 500_000, 7_000_000)
    assert joules() == 3.5


def test_several_jobs_give_the_same_file_and_no_joules(tmp_path):
    complete(tasks(5, []), tmp_path / "alone.csv")
    complete(tasks(5, []), tmp_path / "together.csv", jobs=2)
    assert (tmp_path / "together.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()

    def measure():
        from madgp.studies.benchmarks import fits

        fits.POWERCAP = tmp_path
        return {"joules": fits.energy_meter()()}

    count(tmp_path, 0, 0, 0)
    assert complete([Task({"seed": 0}, measure)], tmp_path / "e.csv", jobs=2).joules.isna().all()


def test_each_law_of_the_benchmark_of_units_has_the_unit_that_it_states():
    from madgp.formulas.curves import Curve
    from madgp.formulas.parsing import parse
    from madgp.formulas.units import Unit, Units
    from madgp.studies.benchmarks.units import LAWS, UNITS

    columns = tuple(Unit.named(unit, name) for name, unit in UNITS.items())
    for law, unit, _ in LAWS:
        curve = Curve(parse(law, list(UNITS)), len(UNITS), (), np.zeros(0))
        assert Units(columns, Unit.named(unit, law)).dimensioned(curve) == 0, law
