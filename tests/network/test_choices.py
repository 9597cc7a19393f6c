from roadcast.network import Measure, ReadChoices

FORMAT_1 = {
    "value": "v",
    "stamps": "end",
    "step": "60min",
    "recorded_step": "30s",
    "named": "speed (mph)",
    "quantity": "flow",
    "unit": "",
}
CHOICES = ReadChoices(
    value="v",
    stamps="end",
    step=3600,
    recorded_step=30,
    named="speed (mph)",
    corrected=Measure("flow"),
)


def test_the_first_format_s_choices_are_read():
    assert ReadChoices.from_dict(FORMAT_1) == CHOICES


def test_choices_survive_being_stored():
    assert ReadChoices.from_dict(CHOICES.to_dict()) == CHOICES
    totals = ReadChoices(left_out=("Gesamt", "Elm, both ways"))
    assert ReadChoices.from_dict(totals.to_dict()) == totals
    assert ReadChoices().to_dict() == {}
