#!/usr/bin/env bash
# ./run_all.sh [demo|mc3|composite|FILE.yaml] [--budget quick|standard|paper]   run a study
# ./run_all.sh test [PYTEST OPTIONS]                                            run the tests
# ./run_all.sh lab                                                              open the notebooks
# ./run_all.sh setup                                                            only create .venv
# PYTHON names the interpreter. UV_TORCH_BACKEND=cpu selects the CPU build of torch.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
venv=$root/.venv

is_supported() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; }

expected_checksum=$(cat "$root/requirements.txt" "$root/pyproject.toml" <(echo "$root") | cksum)
if [ "$(cat "$venv/installed" 2>/dev/null)" != "$expected_checksum" ]; then
  if ! is_supported "$venv/bin/python" || [ ! -x "$venv/bin/pip" ]; then
    python=${PYTHON:-python3}
    if [ -z "${PYTHON:-}" ] && is_supported python3.15; then python=python3.15; fi
    if ! is_supported "$python"; then
      echo "mutstudy needs Python 3.15 or later, and '$python' is older or missing; set PYTHON to one." >&2
      exit 2
    fi
    if [ -f "$venv/pyvenv.cfg" ] && ! is_supported "$venv/bin/python"; then
      backup=$(mktemp -d "$venv.old-XXXX")
      echo "$venv has an older Python; moving it into $backup, which you can delete." >&2
      mv "$venv" "$backup"
    fi
    "$python" -m venv "$venv"
  fi
  echo "Installing into $venv. The first time takes a few minutes." >&2
  pip=("$venv/bin/python" -m pip)
  "${pip[@]}" install --quiet --constraint "$root/requirements.txt" uv >&2
  (
    # uv does not read pip's configuration, so pass on a mirror that is set there.
    mirror=${UV_DEFAULT_INDEX:-${PIP_INDEX_URL:-$("${pip[@]}" config get global.index-url 2>/dev/null || true)}}
    if [ -n "$mirror" ]; then export UV_DEFAULT_INDEX=$mirror; fi
    cd "$root"
    .venv/bin/uv pip install --python .venv --compile-bytecode --constraint requirements.txt --editable ".[dev]" >&2
  )
  echo "$expected_checksum" >"$venv/installed"
fi
export PATH=$venv/bin:$PATH

case ${1:-} in
  setup) ;;
  test) cd "$root" && exec python -m pytest "${@:2}" ;;
  lab) cd "$root" && exec jupyter lab --allow-root --LabApp.default_url=/lab/tree/notebooks/01_data.ipynb "${@:2}" ;;
  *) exec mutstudy run "$@" ;;
esac
