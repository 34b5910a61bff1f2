from knowledge_pipeline_tests.installation import kp_here, put
from knowledge_pipeline_tests.server.service import KB, refusal

GAME = "/api/v1/workspaces/game"


def test_the_owner_writes_workspaces_bindings_and_rule_sets(service):
    put(service.store, {"a.txt": "Shields block arrows."})
    owner = service.owner()
    assert owner.put(GAME, json={"top_k": 3}).json()["settings"]["top_k"] == 3
    assert owner.put(f"{GAME}/bindings/default", json={"priority": 7}).status_code == 200
    assert kp_here("workspace", "show", "game", "--json").lines[0]["bindings"] == [
        {"library": "default", "priority": 7}
    ]
    assert len(service.reader().post(f"{GAME}/search", json={"query": "shields"}).json()) == 1
    assert refusal(owner.put(f"{GAME}/bindings/nowhere")) == (404, "not_found")
    assert refusal(owner.put(GAME, json={"topk": 3})) == (422, "invalid")
    assert owner.delete(f"{GAME}/bindings/default").json()["bindings"] == []

    rule_set = owner.put("/api/v1/rule-sets/七版", json={"libraries": ["default"]}).json()
    assert owner.get("/api/v1/rule-sets").json() == kp_here("ruleset", "list", "--json").lines == [rule_set]
    for path in (GAME, "/api/v1/rule-sets/七版"):
        assert refusal(service.writer().delete(path)) == (403, "forbidden")
        assert [owner.delete(path).status_code for _ in range(2)] == [204, 404]


def test_a_document_is_patched_and_a_folder_deleted(service):
    put(service.store, {"hr/a.txt": "Tides."}, metadata={"draft": "yes", "year": "2030"})
    writer = service.writer(groups=["hr"])
    changed = writer.patch(f"{KB}/documents/1", json={"metadata": {"draft": None}, "readers": ["hr"]}).json()
    assert (changed["version"], changed["metadata"], changed["readers"]) == (1, {"year": "2030"}, ["hr"])
    assert refusal(writer.delete(f"{KB}/documents")) == (422, "invalid")
    replies = [writer.delete(f"{KB}/documents?folder=hr&dry_run={dry}").json() for dry in (True, False, False)]
    assert [[each["status"] for each in reply] for reply in replies] == [["would_delete"], ["deleted"], []]


def test_dify_gets_records_and_errors_in_its_own_form(service):
    put(service.store, {"a.md": "# Tides\n\nTides are posted weekly.", "b.md": "Cranes lift."}, metadata={"k": "v"})
    service.owner().put(f"{GAME}/bindings/default")

    def ask(client, knowledge_id, threshold=0.5):
        setting = {"top_k": 2, "score_threshold": threshold}
        body = {"knowledge_id": knowledge_id, "query": "tides posted", "retrieval_setting": setting}
        reply = client.post("/retrieval", json=body)
        return reply.json()["records"] if reply.is_success else (reply.status_code, reply.json()["error_code"])

    (record,) = ask(service.reader(), "default")
    assert (record["title"], record["content"]) == ("a.md", "Tides\n\nTides are posted weekly.")
    assert (record["metadata"]["citation"], record["metadata"]["k"]) == ("default/a.md (v1), Tides", "v")
    assert 0.5 <= record["score"] <= 1
    assert len(ask(service.reader(), "workspace:game", threshold=0.0)) == 2
    assert [ask(client, "default") for client in (service.client(), service.client("x"))] == [(403, 1001), (403, 1002)]
    assert [ask(service.reader(), name) for name in ("other", "workspace:other")] == [(404, 2001)] * 2
    assert service.reader().post("/retrieval").json() == {"records": []}
