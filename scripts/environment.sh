# Sourced by the other scripts. `prepare [EXTRAS]` makes .venv and installs what it lacks.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
source "$root/scripts/pytorch.sh"

prepare() {
  local extras=${1:-} python stamp
  if [ ! -x "$venv/bin/pip" ]; then
    for python in ${PYTHON:-} python3 python3.14 python3.13 python3.12 python3.11 ""; do
      if [ -z "$python" ]; then
        echo "fedaoi needs Python 3.11 or later. Set PYTHON if it is not on the PATH." >&2
        exit 2
      fi
      "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    if ! "$python" -m venv "$venv" >&2; then
      echo "Could not create $venv. On Debian or Ubuntu: sudo apt-get install python3-venv" >&2
      exit 2
    fi
  fi
  stamp=$venv/.installed$extras
  if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    echo "Installing into $venv. The first time takes a few minutes." >&2
    # The tests ask for extras, and keep to pip's own index, which may be all that CI can reach.
    [ -n "$extras" ] || prefer_cpu_pytorch "$venv" >&2
    "$venv/bin/pip" install --quiet --editable "$root$extras" >&2
    cp "$root/pyproject.toml" "$stamp"
    cp "$root/pyproject.toml" "$venv/.installed"
  fi
}
