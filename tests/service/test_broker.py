"""The broker's file, its connections, and its certificates."""

import gc
import subprocess

import pytest
from kombu.exceptions import OperationalError
from kombu.transport.sqlalchemy import Channel

from pacact_backend.jobs.broker import CPU, Broker
from pacact_backend.settings import Settings
from pacact_backend.upkeep import doctor
from pacact_engine.core.errors import PacactError
from tests.servers import free_port, program, redis_process


@pytest.mark.parametrize("name", ["what?mode=ro", "a;b#c", "100%41 é", "x+y:@z"])
def test_the_embedded_broker_keeps_its_file_in_the_home_whatever_that_is_called(tmp_path, name):
    settings = Settings(home=tmp_path / name)
    settings.make_home()
    broker = Broker(settings)
    broker.wake(CPU, "job")
    broker.prune()
    assert broker.waiting(CPU) == 1
    assert (list(tmp_path.iterdir()), (settings.home / "broker.db").exists()) == ([settings.home], True)


def test_the_embedded_broker_gives_its_connections_back_without_a_garbage_collection(tmp_path):
    gc.disable()
    try:
        broker = Broker(Settings(home=tmp_path))
        for _ in range(3):
            broker.wake(CPU, "job")
            broker.waiting(CPU)
        (engine,) = [engine for url, (engine, _) in Channel._engines.items() if tmp_path.name in url]
        assert engine.pool.checkedout() == 0
    finally:
        gc.enable()


def test_rediss_checks_the_certificate_and_its_host_name(tmp_path, monkeypatch):
    def waiting(url):
        return Broker(Settings(home=tmp_path, broker_url=url)).waiting(CPU)

    certificate = tmp_path / "certificate.pem"
    request = "req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -keyout key.pem"
    subject = "-subj /CN=pacact-test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), *subject.split(), "-out", certificate]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    port = free_port()
    tls = f"--tls-port {port} --tls-cert-file certificate.pem --tls-key-file key.pem --tls-auth-clients no"
    with redis_process(free_port(), tmp_path, ["--save", "", *tls.split()]):
        url = f"rediss://127.0.0.1:{port}/0"
        for untrusted in (url, f"{url}?ssl_cert_reqs=required"):
            with pytest.raises(OperationalError, match=r"self.signed certificate"):
                waiting(untrusted)
        trusted = f"{url}?ssl_ca_certs={certificate}"
        assert doctor.examine(Settings(home=tmp_path, broker_url=trusted), doctor.broker)[0] == "ok"
        with pytest.raises(OperationalError, match="Hostname mismatch"):
            waiting(trusted.replace("127.0.0.1", "localhost"))
        for option in ("ssl_cert_reqs=none", "ssl_cert_reqs=Required", "ssl_check_hostname=false"):
            with pytest.raises(PacactError, match="would go unchecked"):
                waiting(f"{url}?{option}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert waiting(url) == 0
