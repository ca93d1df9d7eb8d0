# shellcheck shell=bash
# What moves the daemon's clock, and what reads its service file.

need_apt libfaketime systemd
LAB_TEST_FAKETIME=$(dpkg -L libfaketime | grep 'libfaketimeMT\.so')
export LAB_TEST_FAKETIME
