# shellcheck shell=bash
# Installers that the CI scripts share. What is not a Debian package goes under target/tools.
tools=$PWD/target/tools
mkdir -p "$tools"

need_debian() {
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
    fi
}

need_conda() {
    [ -x "$tools/$1/bin/$1" ] || micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "$1"
    PATH=$tools/$1/bin:$PATH
}

need_python() {
    [ -x "$tools/python/bin/pip" ] || python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}
