import numpy as np
import pytest
import shapely
from affine import Affine
from shapely import affinity

from aeromap.rendering.canvas import paint_layers
from aeromap.rendering.styled_layers import LayerIndex, LayerSpool, StyledLayer, Symbol

BLACK, WHITE = Symbol(fill=(0, 0, 0)), (255, 255, 255)


@pytest.mark.parametrize("side", range(4))
def test_corner_that_touches_a_tile_paints_no_line_along_its_border(side):
    diamond = shapely.Polygon([(0, 20), (-7, 29), (-14, 20), (-7, 11)])
    for offset in np.linspace(-1.5, 0.5, 21):
        polygon = affinity.rotate(affinity.translate(diamond, offset), 90 * side, (20, 20))
        index = LayerIndex([StyledLayer(0, "", BLACK, np.array([polygon]))], 1)
        assert (paint_layers(index, Affine.identity(), (40, 40), WHITE)[..., 0] < 255).sum() <= 4


@pytest.mark.parametrize("seed", range(3))
def test_index_and_spool_return_all_geometry_that_intersects_a_query(seed, tmp_path):
    rng = np.random.default_rng(seed)
    corners, sizes = rng.uniform(-2000, 2000, (300, 2)), rng.exponential(150, (300, 2))
    layer = StyledLayer(0, "", BLACK, shapely.box(*corners.T, *(corners + sizes).T))
    spool, window = LayerSpool(1, tmp_path), shapely.box(-300, 100, 700, 1200)
    spool.add_layers([layer])
    for source in (LayerIndex([layer], 1), spool):
        parts = np.concatenate([item.geometry for item in source.query_layers(window.bounds)])
        actual, expected = (shapely.area(item & window).sum() for item in (parts, layer.geometry))
        assert actual == pytest.approx(expected)
    spool.close()
