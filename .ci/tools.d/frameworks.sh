# shellcheck shell=bash
# The test frameworks whose results `lab run` reads, and the package managers that start them.

need_conda go-1.26 go-nocgo=1.26
export LAB_TEST_GO=$LAB_TOOLS/go-1.26/bin

need_conda bun-1.3 bun=1.3
export LAB_TEST_BUN=$LAB_TOOLS/bun-1.3/bin

need_npm js-1 jest@30.5.2 vitest@5.1.2 mocha@12.0.3 pnpm@10 yarn@1.22.22
export LAB_TEST_JS=$LAB_TOOLS/js-1/node_modules

pytest_environment() {
  need_apt python3-venv
  /usr/bin/python3 -m venv "$1"
  "$1/bin/pip" install -q pytest==9.2.0 pytest-xdist==3.9.0 pytest-rerunfailures==16.7 poetry==2.5.4
}
once python-1 pytest_environment "$LAB_TOOLS/python-1"
export LAB_TEST_PYTHON=$LAB_TOOLS/python-1

need_conda nextest cargo-nextest
export LAB_TEST_NEXTEST=$LAB_TOOLS/nextest/bin

# Debian's packages make a repository in /usr/share/maven-repo, so both work with no network.
need_apt default-jdk-headless maven junit4 libsurefire-java libmaven-compiler-plugin-java libmaven-resources-plugin-java
need_conda gradle-9 gradle=9.3
export LAB_TEST_GRADLE=$LAB_TOOLS/gradle-9/bin
