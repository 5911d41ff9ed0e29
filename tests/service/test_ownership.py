import os
import pwd

import pytest

from service.errors import ServiceError
from service.ownership import require_owner


def test_another_users_folder_is_refused_even_if_that_user_has_no_name(tmp_path, monkeypatch):
    require_owner(tmp_path)
    owner = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    require_owner(tmp_path / "not made yet")
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    with pytest.raises(ServiceError, match=f"belongs to user {owner}; run this command as"):
        require_owner(tmp_path)
