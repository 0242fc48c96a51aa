import pytest

from tests.harness.exchange import GrpcExchange, SocketExchange


@pytest.fixture(params=[GrpcExchange, SocketExchange], ids=["grpc", "socket"])
def carrier(request):
    """Opens an exchange on a Service."""
    return request.param


@pytest.fixture
def exchange(service, carrier):
    with carrier(service) as opened:
        yield opened
