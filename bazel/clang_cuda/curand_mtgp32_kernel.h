// Part of cuRAND, which is not installed.
