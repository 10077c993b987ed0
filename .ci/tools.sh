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

need_agent_clis() {
    if ! cmp -s tests/agents/package.json "$tools/installed.json"; then
        cp tests/agents/package.json "$tools/package.json"
        (cd "$tools" && npm install --no-audit --no-fund --no-package-lock)
        cp tests/agents/package.json "$tools/installed.json"
    fi
}
