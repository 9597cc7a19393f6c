"""What a column's name says about it, in the languages of the larger open-data publishers."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from roadcast.network import Measure, Quantity


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


LATITUDE = ("latitude", "lat", "start_latitude", "nb_latitude", "breitengrad")
LONGITUDE = ("longitude", "lon", "lng", "long", "start_longitude", "nb_longitude", "längengrad")
COORDINATES = {name.replace("_", "") for name in LATITUDE + LONGITUDE}

ANY_ID = 4  # the rank of a bare 'ID', which may only number the rows
SOME_ID = 5  # the rank of a name such as 'Installation ID', which identifies something or other

_SURE_IDENTIFIER = vocabulary("id identifier identifiant code")
_IDENTIFIER = _SURE_IDENTIFIER | vocabulary("no nr num number key uid ref unique")
_NAME = vocabulary("name label libelle nom nombre naam")
_SENSOR = vocabulary(
    "sensor sensorid detector detectorid detid det station stationid site siteid vds loop counter "
    "device camera tmc link linkid segment segmentid arc mq zaehlstelle zahlstelle messstelle "
    "detektor capteur compteur estacion meetpunt series cosit"
)
_PLACE = vocabulary("location locationid point node junction intersection road street count")
_SUBDIVISION = vocabulary(
    "direction dir lane approach carriageway channel movement richtung spur fahrstreifen sens voie "
    "sentido carril richting"
)
_BOOKKEEPING = vocabulary(
    "year month day weekday dow dayofweek week weekend holiday hour minute "
    "index unnamed row points lat latitude lon lng long longitude easting northing lanes length "
    "miles milepost postmile quality qualitaet flag status valid observed samples confidence "
    "version interval period limit district type temp temperature rain precipitation snow wind "
    "humidity weather"
)
_MEASURES = vocabulary("total sum average avg mean high low max min c f mm cm in 1h id is of")
_FILLER = vocabulary(
    "avg average mean total all value values reading readings measurement traffic vehicle vehicles "
    "veh per hourly horaire hour hr h min mins minute minutes s sec seconds km m mph kph kmh vph "
    "pct percent fraction taux d de of in time y"
)
_QUANTITY_WORDS: dict[Quantity, frozenset[str]] = {
    "speed": vocabulary("speed velocity geschwindigkeit vitesse velocidad snelheid mph kph kmh"),
    "flow": vocabulary(
        "flow volume vol count counts vehicles veh vph debit intensidad intensiteit anzahl"
    ),
    "occupancy": vocabulary("occupancy occ occupation belegung ocupacion"),
    "travel-time": vocabulary("travel traveltime journey reisezeit"),
}
_UNIT_PATTERNS: dict[Quantity, dict[str, str]] = {
    "speed": {"mph": "mph|mi h", "km/h": "km hr?|kph|kmh|kmph", "m/s": "m s"},
    "flow": {
        "veh/h": "vph|hourly|horaire|(veh|vehicles|per) (h|hr|hour)",
        "veh/min": "(veh|vehicles|per) min(ute)?",
        "veh/day": "(veh|vehicles|per) day",
        "veh": r"veh|vehicles|volume|counts?|anzahl",
    },
    "occupancy": {"%": "pct|percent", "fraction": "fraction"},
    "travel-time": {"s": "s|sec|secs|seconds", "min": "min|mins|minutes"},
}
_UNIT_WORDS = vocabulary("mph kph kmh km h hr m s veh vph pct min sec utc text unit units deg")


@lru_cache(maxsize=1 << 15)
def words(header: str) -> tuple[str, ...]:
    """'Débit (veh/h)' and 'debitVehH' both give debit, veh, h."""
    unaccented = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", header))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unaccented).replace("%", " pct ")
    return tuple(re.findall(r"[^\W_]+", spaced.casefold()))


def plain(header: str) -> str:
    """A name without its case, accents, spaces and punctuation, for comparing."""
    return "".join(words(header))


def sensor_rank(header: str) -> int | None:
    """How surely this names a column of sensor ids: 0 is surest, and None is not at all."""
    said = set(words(header))
    if not said or said == {"count"} or not said <= _SENSOR | _PLACE | _IDENTIFIER | _NAME:
        describes = said & (_BOOKKEEPING | _SUBDIVISION) or any(map(str.isdigit, said))
        return SOME_ID if said & _SURE_IDENTIFIER and not describes else None
    if said & {"road", "street"} and len(said - _IDENTIFIER - _NAME) > 1:
        return None  # Station Road is a place with a sensor on it
    if said & _SENSOR:
        return 2 if said & _NAME else 0 if said & _IDENTIFIER else 1
    if said & _PLACE:
        return 3 if said & _IDENTIFIER else 6
    return ANY_ID if said & _SURE_IDENTIFIER else 6 if said & _NAME else None


def is_subdivision(header: str) -> bool:
    """Whether the column tells apart the lanes or directions of one site."""
    said = set(words(header))
    return bool(said & _SUBDIVISION) and said <= _SUBDIVISION | _IDENTIFIER | {"of", "travel"}


def is_bookkeeping(header: str) -> bool:
    """Whether a column beside a sensor's readings describes them, rather than being one."""
    said = set(words(header))
    if said & {"id", "limit"} or is_subdivision(header):
        return True
    describes = (bool(said & _BOOKKEEPING) and "per" not in said) or sensor_rank(header) is not None
    return describes and measure_in(header).quantity is None


def is_no_sensor(header: str) -> bool:
    """Whether a column of a wide table is no sensor. Strict, since Long Lane may well be one."""
    said = set(words(header))
    if header.startswith(("Unnamed: ", "__index_level_")) or said & {"status", "quality", "flag"}:
        return True
    return (
        bool(said - _MEASURES | said & {"total", "sum", "average", "mean", "id"})
        and said <= _BOOKKEEPING | _MEASURES
    )


def is_only_a_quantity(header: str) -> bool:
    """Whether the name says what was measured and nothing of where: 'Avg speed (mph)'."""
    said = re.sub(r"\b\d+ ?min", "min", " ".join(words(header))).split()
    generic = measure_in(header).quantity or {"value", "values", "reading"} & set(said)
    return bool(generic) and set(said) <= _FILLER.union(*_QUANTITY_WORDS.values())


@lru_cache(maxsize=1 << 15)
def measure_in(header: str) -> Measure:
    """The quantity and unit that a name states plainly."""
    said = words(header)
    named = [quantity for quantity, terms in _QUANTITY_WORDS.items() if terms.intersection(said)]
    if re.search(r"\bkm hr?\b", " ".join(said)) and "speed" not in named:
        named.append("speed")
    if len(named) > 1 and not {"flow", "volume", "count"} & set(said):
        named = [quantity for quantity in named if quantity != "flow"]  # "speed of vehicles"
    if len(named) != 1 or said[-1] in _IDENTIFIER:  # "Veh. No." numbers vehicles
        return Measure()
    for unit, pattern in _UNIT_PATTERNS[named[0]].items():
        if re.search(rf"\b({pattern})\b", " ".join(said)):
            return Measure(named[0], unit)
    return Measure(named[0])


def is_row_of_units(cells: Sequence[str]) -> bool:
    """Whether a row under the header gives units, as in ',,km/h,veh/h'."""
    said = [set(words(cell)) - {"5", "15"} for cell in cells if words(cell)]
    units = [bool(cell) and cell <= _UNIT_WORDS and "N" not in cells for cell in said]  # not south
    return 2 * sum(units) >= len(units) > 0 and not any(cell[:1].isdigit() for cell in cells)


def without_unit(header: str) -> str:
    """'401 (km/h)' is the sensor 401."""
    parts = re.fullmatch(r"(.+?) ?[(\[](.+)[)\]]", header)
    return parts[1] if parts and measure_in(parts[2]).unit else header
