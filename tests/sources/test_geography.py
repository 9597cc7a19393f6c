import numpy as np
import pandas as pd
import pytest

from roadcast.sources import read

IDS = ["01", "02", "03", "04", "05", "06"]
READINGS = pd.DataFrame(1.0, pd.date_range("2024-03-01", periods=3, freq="h"), IDS)


def links(network):
    return {(network.ids[i], network.ids[j]) for i, j in zip(*network.graph.nonzero(), strict=True)}


def test_sensors_join_by_id(file):
    sensors = file("""
        index;Site ID;Lat;Lng;name
        0;02;52,51234567;13,4;Ring
        1;01;52,6;13,5;Allee
        2;03;0;0;Platz
        3;99;50;8;Elsewhere
    """)
    network = read(READINGS, sensors=sensors)
    assert network.sensors.index.tolist() == IDS
    assert network.sensors.loc["02"].tolist() == [52.51234567, 13.4, "Ring"]
    assert np.isnan(network.sensors.loc["03", "latitude"])
    assert links(network) == {("01", "02"), ("02", "01")}
    assert "lacks 3 sensors" in " ".join(network.notes)


def test_ids_saved_as_floats_still_join(file):
    readings = file("site,time,n\n7.0,2024-03-01,1\n7.0,2024-03-02,2")
    network = read(readings, sensors=pd.DataFrame({"id": [7], "name": "Elm"}))
    assert network.sensors["name"].to_dict() == {"7": "Elm"}


def test_weighted_edges(file):
    network = read(READINGS, edges=file("from,to,weight\n01,02,0.5\n01,01,1\n02,99,1"))
    assert (network.graph.nnz, network.graph[0, 1]) == (1, 0.5)
    assert "Left out 1 edge " in " ".join(network.notes)


@pytest.mark.parametrize("header", ["source,target,distance_m\n", ""])
def test_nearer_sensors_are_linked_more_strongly(file, header):
    graph = read(READINGS, edges=file(f"{header}01,02,100\n02,03,200\n03,04,900")).graph
    assert graph[0, 1] > graph[1, 2] > graph[2, 3] > graph[1, 0] == 0


@pytest.mark.parametrize(
    "carriageways",
    [
        {"Fwy": 101, "Dir": ["N", "N", "S", "S", "N", "N"]},
        {"road": ["I5-N", "I5-N", "I5-S", "I5-S", "I5-N", "I5-N"]},
    ],
)
def test_mileposts_link_downstream_on_one_carriageway(carriageways):
    posts = {"Abs_PM": [2.0, 1.0, 1.1, 2.1, 1.5, 3.0], "Type": ["ML"] * 4 + ["OR", "ML"]}
    network = read(READINGS, sensors=pd.DataFrame({"ID": IDS, **carriageways, **posts}))
    assert links(network) == {("02", "01"), ("01", "06"), ("04", "03")}


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("sensors", "id,lat,lon\n1,52,13\n2,52,14", "leading zeros"),
        ("sensors", "id,lat,lon\n01,52,13\n02,145,-37", "row 3 is not on the globe"),
        ("sensors", "id,lat,lon\n01,52,13\n02,north,13", "row 3 has 'north'"),
        ("edges", "from,to\n1,2\n2,3", "leading zeros"),
        ("edges", "a,b,c\n01,02,1", "from, to and either weight or distance"),
    ],
)
def test_faulty_tables_name_their_cause(file, refusal, option, text, cause):
    assert cause in refusal(READINGS, **{option: file(text)})
