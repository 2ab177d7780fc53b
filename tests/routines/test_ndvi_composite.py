"""A whole remote-sensing script, which must never leave the device."""

import numpy as np

import clarray_ext as cx
from tests.routines.agreement import agrees

CLOUD_CLASSES = [3, 8, 9, 10]


def composite(red_bands, infrared_bands, class_maps):
    dates = []
    for red, infrared, classes in zip(red_bands, infrared_bands, class_maps, strict=True):
        red, infrared = red.astype(np.float32) * 1e-4, infrared.astype(np.float32) * 1e-4
        total = infrared + red
        ndvi = np.full_like(total, np.nan)
        with np.errstate(invalid="ignore"):
            np.divide(infrared - red, total, out=ndvi, where=total > 0)
        ndvi[np.isin(classes.repeat(2, 0).repeat(2, 1), CLOUD_CLASSES)] = np.nan
        dates.append(ndvi)
    series = np.stack(dates)
    median = np.nanmedian(series, axis=0)
    low, high = np.nanpercentile(median, [2, 98])
    stretched = np.where(np.isnan(median), 0, np.clip((median - low) / (high - low), 0, 1))
    counts, edges = np.histogram(median[~np.isnan(median)], bins=50, range=(-1, 1))
    return stretched, counts, edges, np.nanmean(series, axis=0), np.count_nonzero(median > 0.3, axis=0)


def test_the_composite_matches_numpy(rng):
    bands = rng.integers(0, 9000, (2, 8, 96, 128), "u2")
    bands[:, :, :5] = 0  # no data
    with cx.options(fallback="raise"):
        agrees(composite, *bands, rng.integers(0, 12, (8, 48, 64), "u1"), rtol=1e-6, atol=1e-6)
