#!/usr/bin/env bash
# Debian's ABC in place of Yosys's own. Its pdr has no option -l, and its traces lack a line break.
set -e
berkeley-abc "${@/ -v -l/ -v}"
[ ! -f engine_0/trace.aiw ] || sed -i 's/# DONE/\n&/' engine_0/trace.aiw
