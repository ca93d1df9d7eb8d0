# shellcheck shell=bash
# Each way to install gives a `lab` that works, and the workflows are sound.

top=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$(dirname "$LAB_TEST_UV"):$PATH

archive=$(packaging/archive.sh "$work")
mkdir "$work/archive"
tar -xzf "$archive" --strip-components=1 -C "$work/archive"

size=$(stat -c %s "$work/archive/lab")
echo "The executable has $size bytes, of at most 28,000,000."
[ "$size" -le 28000000 ]

packaging/packages.sh "$work/archive/lab" "$work/packages"
uv venv -q "$work/wheel"
uv pip install -q --python "$work/wheel" --no-index "$work"/packages/*.whl
npm install --silent --global --offline --prefix "$work/npm" "$work"/packages/*.tgz
cmp "$work/archive/lab" "$work/wheel/bin/lab"
cmp "$work/archive/lab" "$work/npm/bin/lab"
cargo install --locked --path . --root "$work/path"
for lab in "$work"/{archive,wheel/bin,npm/bin,path/bin}/lab; do
  packaging/try-install.sh "$lab"
done

uv pip install -q --python "$work/wheel" pre-commit
PATH=$work/wheel/bin:$PATH packaging/try-gates.sh "$top" "$archive"

"$LAB_TEST_ACTIONLINT" .github/workflows/*.yml
