"""An S3 server on loopback, with dummy keys."""

import logging
import threading
import uuid
from contextlib import contextmanager

import boto3
from botocore.config import Config
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

KEY = "dummy"
REGION = "us-east-1"
CONFIG = {"s3": {"addressing_style": "path"}, "retries": {"total_max_attempts": 1}}


def storage_settings(endpoint, bucket):
    options = {
        "endpoint_url": endpoint,
        "bucket_name": bucket,
        "region_name": REGION,
        "access_key": KEY,
        "secret_key": KEY,
        "client_config": Config(**CONFIG),
    }
    return {"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": options}


def fill(bucket, keys):
    """Create empty objects inside the server, which is far quicker than a request for each."""
    for key in keys:
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(bucket.name, key, b"")


class S3Server:
    """moto, behind a front that can answer with errors or go down."""

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._failure = None
        self._listen(port=0)
        self.url = f"http://127.0.0.1:{self._server.port}"
        return self

    def __exit__(self, *_):
        self._stop()

    def _listen(self, port):
        self._server = make_server("127.0.0.1", port, self._answer, threaded=True)
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self._thread.start()

    def _stop(self):
        self._server.shutdown()
        self._thread.join()

    def _answer(self, environ, start_response):
        request = Request(environ)
        if not self._failure or request.method not in self._failure[0]:
            return self._moto(environ, start_response)
        request.get_data()
        _, status, code = self._failure
        body = f"<Error><Code>{code}</Code><Message>Try again later.</Message></Error>"
        return Response(body, status, mimetype="application/xml")(environ, start_response)

    @contextmanager
    def failing(self, status, code, methods=("HEAD", "GET", "PUT")):
        """Answer requests of these methods with an HTTP status and one of S3's error codes."""
        self._failure = (methods, status, code)
        try:
            yield
        finally:
            self._failure = None

    @contextmanager
    def down(self):
        """Refuse connections, and come back at the same address with the same objects."""
        self._stop()
        try:
            yield
        finally:
            self._listen(self._server.port)

    def new_bucket(self):
        session = boto3.Session(KEY, KEY, region_name=REGION)
        s3 = session.resource("s3", endpoint_url=self.url, config=Config(**CONFIG))
        return s3.create_bucket(Bucket=f"test-{uuid.uuid4().hex}")

    def env(self, bucket):
        return {
            "S3_BUCKET_NAME": bucket.name,
            "S3_CLIENT_ENDPOINT": self.url,
            "S3_CLIENT_REGION": REGION,
            "S3_CLIENT_FORCE_PATH_STYLE": "true",
            "S3_CLIENT_CREDENTIALS_ACCESS_KEY_ID": KEY,
            "S3_CLIENT_CREDENTIALS_SECRET_ACCESS_KEY": KEY,
        }
