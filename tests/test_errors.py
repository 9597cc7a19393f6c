import pytest

from roadcast.errors import RoadcastError, naming_flags


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("give --timezone to place them.", "give timezone= to place them."),
        ("use --step, such as --step 15min.", "use step=, such as step='15min'."),
        ("give --layout day-rows or --layout wide.", "give layout='day-rows' or layout='wide'."),
        ("as in --sensor-column 'site,lane'.", "as in sensor_column='site,lane'."),
        ("use --keep-suspect, or drop --from.", "use keep_suspect=True, or drop start_from=."),
        ("lower it with --set rate=, then", "lower it with settings={'rate': ...}, then"),
        ("try `roadcast fit --until TIME`.", "try `roadcast.fit(until=TIME)`."),
        ("a--b.csv has no id 'north --bound'.", "a--b.csv has no id 'north --bound'."),
        ("the model's --unit isn't known", "the model's unit= isn't known"),
    ],
)
def test_errors_name_keywords_in_python_and_flags_in_a_command(written, in_python):
    error = RoadcastError(written)
    with naming_flags():
        assert str(error) == written
    assert str(error) == in_python
