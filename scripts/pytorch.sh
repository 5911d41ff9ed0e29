# Sourced by the other scripts: putting PyTorch into an environment without several GB of CUDA.
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cpu_index=https://download.pytorch.org/whl/cpu

# pytorch_from VENV INDEX. PyTorch's own requirements come later, from pip's usual index.
pytorch_from() {
  "$1/bin/pip" --quiet --disable-pip-version-check --no-cache-dir install --no-deps --retries 1 \
    --index-url "$2" --requirement <("$1/bin/python" "$scripts/requirements.py" pytorch)
}

# prefer_cpu_pytorch VENV. Whoever gave pip an index or wheels has chosen, and may have no internet.
prefer_cpu_pytorch() {
  [ "$(uname -s)" = Linux ] || return 0 # Elsewhere PyPI's build has no CUDA.
  if [[ $("$1/bin/pip" config list) =~ (index-url|find-links|no-index)= ]]; then
    return 0
  fi
  pytorch_from "$1" $cpu_index ||
    echo "PyTorch's CPU build could not be had from $cpu_index. PyPI's is used, which is several GB larger." >&2
}
