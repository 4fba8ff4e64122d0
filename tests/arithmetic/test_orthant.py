import numpy as np
import pytest

from exactloo.arithmetic.orthant import equicorrelated_orthant, orthant


@pytest.mark.parametrize("n", range(1, 8))
@pytest.mark.parametrize("rho", [0, 1 / 3, 0.5])
def test_the_two_routes_agree(n, rho):
    matrix = np.full((n, n), float(rho))
    np.fill_diagonal(matrix, 1)
    assert orthant(matrix) == pytest.approx(
        equicorrelated_orthant(n, rho), rel=1e-12, abs=0
    )


@pytest.mark.parametrize("n", range(2, 8))
@pytest.mark.parametrize("fan", [1e-3, 1, 3])
def test_half_planes_meet_in_a_wedge(n, fan):
    angles = np.linspace(0, fan, n)
    matrix = np.cos(angles[:, None] - angles)
    assert orthant(matrix) == pytest.approx(
        (np.pi - fan) / (2 * np.pi), rel=1e-7, abs=0
    )
