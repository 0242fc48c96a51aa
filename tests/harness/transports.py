"""Every way in which a request can travel. Each is called as Service.run is."""

from tests.harness.exchange import run_exchanged, run_in_windows
from tests.harness.service import Service
from tests.harness.storage import run_shared, run_stored

WAYS = {
    "run": Service.run,
    "run_stream": Service.run_stream,
    "stored": run_stored,
    "shared": run_shared,
    "exchange": run_exchanged,
    "windows": run_in_windows,
}
