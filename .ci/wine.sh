# shellcheck shell=bash
# Sets Cargo up to build for Windows and to run the result under Wine. Source it after tools.sh.

need_apt gcc-mingw-w64-x86-64-win32 wine wine64

# The standard library is built from source, so that no Rust target has to be installed.
rust=$(rustc --version | cut -d' ' -f2)
need_conda "rust-src-$rust" --no-deps "rust-src=$rust"
export __CARGO_TESTS_ONLY_SRC_ROOT=$LAB_TOOLS/rust-src-$rust/lib/rustlib/src/rust/library

export WINEPREFIX=$LAB_TOOLS/wine-10 WINEDEBUG=-all WINEDLLOVERRIDES='mshtml,winemenubuilder.exe='
export LANG=C.UTF-8 CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine

# Wine 8 lacks the library from which Rust takes its random numbers.
make_prefix() {
  WINEDLLOVERRIDES=mscoree,$WINEDLLOVERRIDES unshare -n sh -c 'wineboot -i && wine winecfg -v win10 && wineserver -w'
  x86_64-w64-mingw32-gcc -shared -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" -x c - -ladvapi32 <<'C'
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) { return SystemFunction036(bytes, count); }
C
}
once wine-10 make_prefix

need_conda windows-programs --platform win-64 --no-deps powershell=7.5.4 dotnet-runtime=10.0.0
export WINEPATH="Z:$LAB_TOOLS/windows-programs/powershell;Z:$LAB_TOOLS/windows-programs/dotnet"

# windows_cargo VERB ARGUMENT...
# It has a folder of its own, since RUSTC_BOOTSTRAP would make the native build start over.
windows_cargo() {
  RUSTC_BOOTSTRAP=1 CARGO_TARGET_DIR=target/windows cargo "$1" --locked -Zbuild-std --target x86_64-pc-windows-gnu "${@:2}"
}
