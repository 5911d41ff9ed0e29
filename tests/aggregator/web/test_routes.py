"""The fleet's routes: sign-in, roles and metrics."""

from prometheus_client.parser import text_string_to_metric_families

from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.support.federation import needs_mosquitto
from tests.support.openapi import check_answers, untyped_routes

pytestmark = needs_mosquitto

ACTIONS = {
    "/api/rounds": {},
    "/api/classes": {"name": "scratch"},
    "/api/candidate/approve": {"model": "abc"},
    "/api/candidate/reject": {"model": "abc"},
    "/api/proposals/accept": {"name": "flux"},
    "/api/proposals/decline": {"name": "flux"},
    "/api/rollback": {},
    "/api/catch-up": {},
}


def test_seeing_needs_an_account_and_acting_needs_an_admin(federation, served):
    accounts = Accounts(federation.deployment.state_dir)
    technician, admin = (
        {"Authorization": f"Bearer {accounts.add_machine(role, role)}"}
        for role in (Role.TECHNICIAN, Role.ADMIN)
    )
    served.start(web={"port": 0, "sign_in": True})
    http = served.http

    paths = http.get("/openapi.json", headers=admin).json()["paths"]
    assert {path for path in paths if "post" in paths[path]} == {*ACTIONS, "/api/session"}
    for path in ("/", "/api/status", "/metrics"):
        assert http.get(path, headers={"fedaoi-user": "root"}).status_code == 401
        assert http.get(path, headers=technician).status_code == 200
    for path, body in ACTIONS.items():
        assert http.post(path, json=body).status_code == 401
        assert http.post(path, json=body, headers=technician).status_code == 403
        foreign = admin | {"Origin": "https://elsewhere.example"}
        assert http.post(path, json=body, headers=foreign).status_code == 403
    assert not federation.aggregator.status()["round_requested"]

    assert http.post("/api/rollback", json={"relase": 1}, headers=admin).status_code == 422
    assert http.post("/api/rounds", headers=admin).status_code == 202
    assert federation.aggregator.status()["round_requested"]


def test_metrics_and_health_follow_the_fleet(federation, served):
    for name in ("north", "south"):
        federation.start_site(name)
    served.start()

    def metrics():
        families = text_string_to_metric_families(served.http.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    assert (metrics()["fedaoi_release",], metrics()["fedaoi_round",]) == (1, 0)
    record = federation.run_round()
    federation.stop("south")
    wait_for(lambda: metrics()["fedaoi_site_on_release", "north"])
    wait_for(lambda: not metrics()["fedaoi_site_online", "south"])

    found = metrics()
    assert found["fedaoi_release",] == 2
    assert found["fedaoi_site_online", "north"] == found["fedaoi_round_outcome", "released"] == 1
    assert found["fedaoi_site_received_bytes_total", "north"] > record["updates"]["north"]["bytes"]
    assert found["fedaoi_candidate_ap50", "short"] == record["pooled"]["candidate"]["short"]
    assert served.http.get("/healthz").status_code == 200
    assert untyped_routes(served.http.get("/openapi.json").json()) == []
    assert check_answers(served.http, {}) == []

    federation.broker.kill()
    wait_for(lambda: ("fedaoi_alarm", "broker") in metrics())
    assert served.http.get("/healthz").status_code == 503
