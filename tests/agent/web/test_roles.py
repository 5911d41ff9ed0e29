"""Every route that changes something asks for the role that the manual gives it."""

import re

from service.accounts import Accounts, Role
from tests.support.station import running_station

OPERATORS = r"/api/(inspect|trigger|lot|al.*/acknowledge|products/\{name\}/activate)"
ADMINS = r"POST /api/model/(?!rounds).*|PUT /api/model/pin|DELETE /api/products/\{name\}"
ADMINS += "|PUT /api/shadow|POST /api/names/(propose|classifier/approve)"


def least_role(method, path):
    if re.fullmatch(OPERATORS, path):
        return Role.OPERATOR
    return Role.ADMIN if re.fullmatch(ADMINS, f"{method} {path}") else Role.TECHNICIAN


def test_each_change_is_refused_to_the_roles_below_its_own(tmp_path):
    accounts = Accounts(tmp_path / "state")
    headers = {
        role: {"Authorization": f"Bearer {accounts.add_machine(role, role)}"} for role in Role
    }
    with running_station(tmp_path, web={"port": 0, "sign_in": True}) as running:
        paths = running.http.get("/openapi.json", headers=headers[Role.ADMIN]).json()["paths"]
        changes = [
            (method.upper(), path)
            for path, methods in paths.items()
            for method in methods
            if method != "get" and path != "/api/session"
        ]
        assert len(changes) > 25
        for method, path in changes:
            address = re.sub(r"\{\w+\}", "7", path)
            assert running.http.request(method, address).status_code == 401, path
            allowed = [
                role
                for role in Role
                if running.http.request(method, address, headers=headers[role]).status_code != 403
            ]
            assert allowed[0] == least_role(method, path), (method, path)
