#!/usr/bin/env bash
exec python -B -m pytest -p no:cacheprovider --junitxml="$XML_OUTPUT_FILE" "$@"
