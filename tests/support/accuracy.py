"""The accuracy promises, as checks."""

import numpy as np

from reference import is_float, neighbours


def _refuse(wrong, got, want, promise):
    if wrong.any():
        first = tuple(int(i) for i in np.argwhere(wrong)[0])
        example = f"at {first}: {got[first]!r}, not {want[first]!r}"
        raise AssertionError(f"{wrong.sum()} of {wrong.size} are not {promise}; {example}")


def assert_identical(got, want, *, zero_sign=True):
    """The same shape, dtype and bits, NaN payloads aside."""
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    wrong = got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}")
    if is_float(got.dtype) and wrong.any():
        with np.errstate(invalid="ignore"):
            wrong &= ~(np.isnan(got) & np.isnan(want))
            if not zero_sign:
                wrong &= got != want
    _refuse(wrong, got, want, "identical")


def _assert_close_floats(got, expected, interpolated):
    want, finite = expected.values, np.isfinite(expected.values)
    slack = (1e-13 if got.dtype == np.float64 else 1e-5) * expected.magnitude
    low, high = want - slack, want + slack
    if got.itemsize == 2:
        low, high = (bound.astype(np.float32).astype(got.dtype).astype(np.float64) for bound in (low, high))
    got = got.astype(np.float64)
    _refuse(finite & ~((low <= got) & (got <= high)), got, want, "within the promised accuracy")
    # Whether infinities under weights of both signs give NaN depends on how a border is folded.
    alike = ~np.isfinite(got) if interpolated else (got == want) | (np.isnan(got) & np.isnan(want))
    _refuse(~finite & ~alike, got, want, "NaN or infinite where they must be")


def _assert_close_integers(got, expected, interpolated):
    limits = np.iinfo(got.dtype)
    want = np.clip(expected.values, float(limits.min), float(limits.max))
    error = np.abs(got.astype(np.float64) - want)
    if got.itemsize == 8:
        error -= 1e-13 * expected.magnitude  # these go through float64
    if interpolated:
        _refuse(error >= 1, got, want, "less than 1 level from exact")
    else:
        _refuse(error > 0.51, got, want, "within 0.51 of a level")


def _before_avoiding_nodata(got, expected):
    """Checks that results are `nodata` just where they must be, and takes back their steps away from it."""
    nodata, is_present = np.array(expected.nodata).astype(got.dtype), ~expected.is_missing
    _refuse((got == nodata) == is_present, got, expected.values, "nodata where all taps are, and only there")
    below, above = neighbours(expected.nodata, got.dtype)
    excess = expected.values - float(nodata)
    if below == above:
        has_moved = (got == below) & ~(
            excess * (float(below) - float(nodata)) > 0.51 * (float(below) - float(nodata)) ** 2
        )
    else:
        noise = 1e-5 * np.nan_to_num(expected.magnitude, posinf=0) if is_float(got.dtype) else 0.01
        has_moved = (got == below) & (excess < noise) & (2 * excess >= float(below) - float(nodata) - noise)
        has_moved |= (
            (got == above) & (excess > -noise - 1e-300) & (2 * excess <= float(above) - float(nodata) + noise)
        )
    return np.where(has_moved & is_present, nodata, got)


def assert_accurate(got, expected, *, interpolated=False, zero_sign=True):
    """`got` keeps the promise for `expected`, a reference's answer."""
    if expected.magnitude is None:
        assert_identical(got, expected.values, zero_sign=zero_sign)
        return
    assert got.shape == expected.values.shape
    with np.errstate(invalid="ignore", over="ignore"):
        if expected.nodata is not None and not np.isnan(expected.nodata):
            got = _before_avoiding_nodata(got, expected)
        (_assert_close_floats if is_float(got.dtype) else _assert_close_integers)(got, expected, interpolated)
