"""What the user knows, on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from madgp.exports.text import measured


@pytest.fixture
def decays(madgp):
    rng, t = np.random.default_rng(0), np.tile(np.linspace(0, 5, 30), 2)
    bars = rng.uniform(0.01, 0.04, 60)
    y = np.repeat([3.7, 5.1], 30) * np.exp(-0.83 * t) + bars * rng.normal(size=60)
    table = pd.DataFrame({"run": np.repeat([1, 2], 30), "t": t, "bar": bars, "volts": y})
    header, *lines = table.to_csv(index=False).splitlines(keepends=True)
    Path("plain.csv").write_text("".join([header, *lines]))
    Path("units.csv").write_text("".join([header, ",ms,V,V\n", *lines]))
    return table


def test_error_bars_groups_and_a_row_of_units(madgp, decays):
    fit = "--target volts --template a*exp(-t/tau) --by run --sigma bar"
    fit += " --out model.json --plot fit.png"
    failure, output, _ = madgp(f"fit units.csv --units row {fit}")
    assert not failure and "where `run=2`: a = 5." in output
    assert 0.7 < float(output.split("reduced χ² ")[1].split()[0]) < 1.3
    assert all(end in output for end in ("  a[run=1] = 3.", " V\n", "  tau = 1.2", " ms\n"))
    failure, output, _ = madgp("predict model.json units.csv --units row --std")
    assert output.startswith("volts,stderr(volts)\n")
    assert madgp("predict model.json plain.csv --std")[1] == output
    assert "--units row" in madgp("predict model.json units.csv")[0]
    Path("units.csv").write_text(Path("units.csv").read_text().replace(",ms,", ",s,"))
    assert "'t' in 'ms', not 's'" in madgp("predict model.json units.csv --units row")[0]


def test_guesses_demands_and_functions(madgp, decays):
    known = "--functions fade=exp(-u) --guesses run*fade(t) --require run --monotonic-cst T=-1"
    failure, output, _ = madgp(
        f"fit plain.csv --target volts --generations 40 --no-validate --errors {known}"
    )
    assert not failure and "run" in output and "±" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--units t", "pairs such as length=cm"),
        ("--units t=flurb --target-unit V", "flurb"),
        ("--monotonic-cst t=up", "must be 1, -1 or 0"),
        ("--sigma t", "error bar in row 2 is not positive"),
        ("--sigma bar --loss poisson", "--sigma is for one quantity"),
        ("--by nobody", "unknown column 'nobody'"),
        ("--task classify --template a*t", "--template is for quantities"),
    ],
)
def test_a_mistake_is_named(madgp, decays, options, message):
    assert message in madgp(f"fit plain.csv --target volts {options}")[0]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (3.7012, 0.0123, "3.701 ± 0.012"),
        (3.7012, 0.0523, "3.70 ± 0.05"),
        (-2138.2, 52.0, "-2140 ± 50"),
        (6.6743e-11, 1.5e-15, "(6.67430 ± 0.00015)e-11"),
        (2.5, np.nan, "2.5"),
    ],
)
def test_a_value_has_the_digits_that_its_error_leaves(value, error, text):
    assert measured(value, error) == text


def test_groups_whose_numbers_differ_only_beyond_float64_stay_apart(madgp):
    rows = [(x, 10**18 + k, (k + 1) * x) for k in range(3) for x in range(1, 9)]
    pd.DataFrame(rows, columns=["x", "serial", "y"]).to_csv("runs.csv", index=False)
    failure, output, _ = madgp("fit runs.csv --target y --template a*x --by serial --out m.json")
    assert not failure and all(f"a[serial={10**18 + k}]" in output for k in range(3))
    predicted = madgp("predict m.json runs.csv")[1].split()[1:]
    assert list(map(float, predicted)) == pytest.approx([y for *_, y in rows])
