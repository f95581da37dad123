# shellcheck shell=bash
# Linters, servers, a browser and the agent hosts. Only Debian's packages go outside `target/`.

tools=$PWD/target/ci-tools

packages=()
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || packages+=(postgresql)
[ -x /usr/sbin/pgbouncer ] || packages+=(pgbouncer)
command -v xfs_io >/dev/null || packages+=(xfsprogs)
command -v git-lfs >/dev/null || packages+=(git-lfs)
command -v ssh-keygen >/dev/null || packages+=(openssh-client)
command -v tmux >/dev/null || packages+=(tmux)
command -v bwrap >/dev/null || packages+=(bubblewrap)
command -v chromedriver >/dev/null || packages+=(chromium chromium-driver)
as_root=()
[ "$EUID" = 0 ] || as_root=(sudo)
if [ ${#packages[@]} -gt 0 ]; then
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
fi

if ! cmp -s .ci/tools.sh "$tools/installed-by"; then
    rm -rf "$tools"
    micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge actionlint cargo-deny gh gitea glab shellcheck
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet 'a2a-sdk[http-server]==1.4.1' uvicorn check-jsonschema mypy ruff types-jsonschema graphql-core \
        mcp==2.4.1
    npm install --silent --no-audit --no-fund --prefix "$tools/node" eslint@9 @eslint/js@9 globals@16 typescript@5 \
        @octokit/openapi@24.0.0 @octokit/graphql-schema@16.0.0 jira.js@5.4.0 @linear/sdk@104.2.0
    # Only its schema is needed, and not the editor that it depends on.
    (cd "$tools" && tar --extract --file "$(npm pack --silent @atlaskit/adf-schema@57.7.22)" package/json-schema/v1/full.json)
    npm install --silent --no-audit --no-fund --prefix "$tools/hosts" \
        @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 @github/copilot@1.0.102
    # Only unpacked, since installing `prometheus` would start a server. Later releases have `promtool` apart.
    "${as_root[@]}" apt-get update -qq
    (cd "$tools" && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; })
    dpkg -x "$tools"/prom*.deb "$tools/prometheus"
    rm "$tools"/prom*.deb
    cp .ci/tools.sh "$tools/installed-by"
fi

postgres_versions=(/usr/lib/postgresql/*/bin)
export PATH=$PATH:$tools/conda/bin:$tools/python/bin:$tools/node/node_modules/.bin:${postgres_versions[-1]}
export NODE_PATH=$tools/node/node_modules
export HC_TEST_GH=$tools/conda/bin/gh
export HC_TEST_GLAB=$tools/conda/bin/glab
export HC_TEST_ADF_SCHEMA=$tools/package/json-schema/v1/full.json
export HC_TEST_HOSTS=$tools/hosts/node_modules/.bin
export HC_TEST_A2A_PYTHON=$tools/python/bin/python
export HC_TEST_MCP_PYTHON=$tools/python/bin/python
export HC_TEST_PROMTOOL=$tools/prometheus/usr/bin/promtool
export HC_TEST_OCTOKIT=$NODE_PATH/@octokit
HC_TEST_CHROMEDRIVER=$(command -v chromedriver)
HC_TEST_BWRAP=$(command -v bwrap)
HC_TEST_GIT_LFS=$(command -v git-lfs)
HC_TEST_CHECK_JSONSCHEMA=$(command -v check-jsonschema)
export HC_TEST_BWRAP HC_TEST_GIT_LFS HC_TEST_CHROMEDRIVER HC_TEST_CHECK_JSONSCHEMA

# The test of power cuts mounts an image, in namespaces of its own.
if [ "$EUID" = 0 ] && losetup --find >/dev/null 2>&1 && grep -qw xfs /proc/filesystems &&
    unshare --pid --fork --mount-proc true 2>/dev/null; then
    export HC_TEST_MOUNTS=1
fi
