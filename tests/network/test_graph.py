import numpy as np
import pytest

from roadcast.network import graph, in_sensor_order


def test_distances_pass_through_the_thresholded_gaussian_kernel():
    source, target, distance = np.array([0, 1, 0]), np.array([1, 2, 2]), np.array([1.0, 2.0, 9.0])
    weights = graph.from_distances(source, target, distance, 3).toarray()
    variance = 38 / 3
    expected = [[0, np.exp(-1 / variance), 0], [0, 0, np.exp(-4 / variance)], [0, 0, 0]]
    assert weights == pytest.approx(np.array(expected))


def test_a_road_of_evenly_spaced_sensors_keeps_every_link():
    along = np.arange(4)
    assert graph.from_distances(along, along + 1, np.array([500.0, 501, 499, 500]), 5).nnz == 4


def test_coordinates_link_near_sensors_and_skip_unlocated_ones():
    latitude = np.array([52.5, 52.501, 48.1, 48.101, np.nan])
    linked = graph.from_coordinates(latitude, np.array([13.4, 13.4, 11.6, 11.6, np.nan]))
    assert sorted(zip(*linked.nonzero(), strict=True)) == [(0, 1), (1, 0), (2, 3), (3, 2)]


def test_sensor_order_is_natural_and_keeps_ids_that_differ_only_in_zeros():
    assert in_sensor_order(["10", "970", "2", "0970", "2"]) == ["2", "10", "0970", "970"]
