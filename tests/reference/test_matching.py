import numpy as np
import shapely

from aeromap.reference.matching import sample_lines


def test_samples_agree_with_shapely_and_do_not_depend_on_other_lines():
    rng = np.random.default_rng(0)
    paths = [rng.uniform(0, 50, (count, 2)) + 9e3 for count in rng.integers(2, 7, 40)]
    paths[3:6] = np.repeat(paths[3], 2, axis=0), paths[4][[0, 0]], paths[5][[0, 1, 0]]
    lines = np.array([shapely.LineString(path) for path in paths])
    samples = sample_lines(lines, 5)
    for index, line in enumerate(lines):
        points = samples.point[samples.line_index == index]
        fractions = np.linspace(0, 1, int(np.ceil(line.length / 5)) + 1)
        ends = shapely.get_coordinates(line.interpolate(fractions, normalized=True)) @ [1, 1j]
        np.testing.assert_allclose(points, (ends[1:] + ends[:-1]) / 2, rtol=0, atol=1e-7)
        assert np.array_equal(points, sample_lines(lines[[index]], 5).point)
    assert len(sample_lines(lines[:0]).point) == 0
