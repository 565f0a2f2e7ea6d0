"""The server's clients are kept beside the history."""

from tablehealth.history.clients import TRIGGER_SCOPE


def test_a_client_is_issued_and_revoked_and_its_name_is_free_again(warehouse, project):
    project.configure({"type": "row_count"})
    loaded = project.load()
    assert loaded.serving.clients() == {}
    first = loaded.create_client("café airflow", [TRIGGER_SCOPE, "SCOPE_OTHER"])
    (revoked,) = loaded.revoke_client("café airflow")
    second = loaded.create_client("café airflow", TRIGGER_SCOPE)
    stored = loaded.serving.clients()
    old, new = stored[first.client_id], stored[second.client_id]
    assert (old.holder, revoked.scopes) == (revoked, (TRIGGER_SCOPE, "SCOPE_OTHER"))
    assert revoked.revoked_at >= revoked.created_at
    assert new.holder.revoked_at is None
    assert (new.accepts(second.client_secret), new.accepts(first.client_secret)) == (True, False)
