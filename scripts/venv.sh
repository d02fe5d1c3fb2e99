# Sourced with a folder: activates the virtual environment there, made if need be, with maturin.

if [[ ! -f $1/bin/activate ]]; then
    "${PYTHON:-python3}" -c 'import sys
if sys.version_info < (3, 11):
    sys.exit("Sapwood needs Python 3.11 or later: set PYTHON to such an interpreter.")'
    "${PYTHON:-python3}" -m venv "$1"
fi
source "$1/bin/activate"
# maturin refuses to choose between a virtual environment and an active conda one.
unset CONDA_PREFIX
export PIP_DISABLE_PIP_VERSION_CHECK=1
python -m pip install --quiet maturin
