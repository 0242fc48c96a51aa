exports_files([
    "archive.py",
    "pytest.sh",
])
