from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from roadcast.live import stored
from roadcast.network.known import LAST_SLOT


@given(st.lists(st.integers(0, 20)), st.sampled_from([2, 100]))
def test_no_change_is_missed_however_few_are_kept(slots, most):
    changes = stored.Changes()
    with patch.object(stored, "MOST_CHANGES_KEPT", most):
        for slot in slots:
            changes.add(slot)
    for count in range(len(slots) + 1):
        earliest = min(slots[count:], default=LAST_SLOT)
        assert changes.since(count) == earliest or (most == 2 and changes.since(count) < earliest)
