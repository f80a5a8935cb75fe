#!/usr/bin/env bash
# Debian's ABC, for SymbiYosys. It lacks the option -l of pdr, which Yosys's own ABC has.
exec berkeley-abc "${@/ -v -l/ -v}"
