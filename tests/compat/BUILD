exports_files(
    ["pytest.ini"],
    visibility = [":__subpackages__"],
)
