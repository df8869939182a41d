"""nginx as a TLS proxy, set up as the manual says."""

import socket
import subprocess

import trustme

from tests.servers.debian import program
from tests.servers.process import Server, free_ports


class TlsProxy(Server):
    def __init__(self, upstream):
        self._program, self._variables = program("nginx")
        super().__init__()
        [self.port], self._upstream = free_ports(1), upstream
        self.url = f"https://localhost:{self.port}"

    def prepare(self):
        certificate = trustme.CA().issue_cert("localhost")
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "tls.pem")
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{self.port} ssl;
                    ssl_certificate tls.pem; ssl_certificate_key tls.pem;
                    location / {{
                        proxy_pass http://127.0.0.1:{self._upstream};
                        proxy_set_header Host $http_host;
                        proxy_set_header X-Forwarded-For $remote_addr;
                        proxy_set_header X-Forwarded-Proto $scheme;
                    }}
                }}
            }}
        """)

    def spawn(self, **streams):
        command = [self._program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        return subprocess.Popen(command, env=self._variables, **streams, **self.unprivileged())

    def answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
