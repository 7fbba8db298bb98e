"""Downloads and `aebench-data`, against a server on the loopback interface."""

import gzip
import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from aebench.datamodules import catalog, cli, fetch
from aebench.errors import UserError


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


ZIP = zipped({"rows.txt": "1 2 3\n" * 200})
SERIES = "1\t0.5\t0.1\t0.2\n2\t0.3\t0.4\t0.9\n" * 5
YOGA = zipped({"Yoga_TRAIN.tsv": SERIES, "Yoga_TEST.tsv": SERIES})


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A mirror that serves `files`: bytes, a status, or a function that writes the answer."""
    state = SimpleNamespace(files={}, requests=[], root=tmp_path / "data", over=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            answer = state.files.get(self.path, 404)
            if isinstance(answer, int):
                self.send_error(answer)
            elif isinstance(answer, bytes):
                self.reply(answer, len(answer))
            else:
                answer(self)

        def reply(self, content, length):
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        state.source = fetch.Source("sets/a.zip", f"{state.url}/upstream/a.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("AEBENCH_MIRROR", state.url + "/")
        monkeypatch.setenv("AEBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("AEBENCH_OFFLINE", "0")
        yield state
        state.over.set()
        http.shutdown()


def kept(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")


def test_downloads_once_from_the_publisher(server, monkeypatch):
    monkeypatch.delenv("AEBENCH_MIRROR")
    server.files["/upstream/a.zip"] = ZIP
    source = fetch.Source("sets/a.zip", server.source.url, f"sha1:{hashlib.sha1(ZIP).hexdigest()}")
    assert fetch.obtain(source, server.root).read_bytes() == ZIP
    assert fetch.obtain(source, server.root) == server.root / "sets/a.zip"
    assert server.requests == ["/upstream/a.zip"]


@pytest.mark.parametrize("answer", [404, b"<html>Moved</html>", YOGA], ids=["404", "page", "checksum"])
def test_a_second_address_is_tried_and_held_to_the_checksum(server, monkeypatch, answer):
    monkeypatch.delenv("AEBENCH_MIRROR")
    checksum = f"md5:{hashlib.md5(b'another copy').hexdigest()},{hashlib.md5(ZIP).hexdigest()}"
    source = fetch.Source("sets/a.zip", server.source.url, checksum, backups=(f"{server.url}/second.zip",))
    server.files |= {"/upstream/a.zip": answer, "/second.zip": YOGA}
    with pytest.raises(UserError, match=r"upstream/a.zip.*; .*second.zip was discarded because its md5"):
        fetch.obtain(source, server.root)
    assert kept(server.root) == []
    server.files["/second.zip"] = ZIP
    assert fetch.obtain(source, server.root).read_bytes() == ZIP


@pytest.mark.parametrize(("family", "name"), [("ucr", "Yoga"), ("images", "coil100"), ("uci", "pima")])
def test_sets_with_an_unreliable_home_have_a_second_address(family, name):
    (source,) = catalog.reader(family).sources(name)
    assert len({source.url, *source.backups}) == 2 and "archive.ics.uci.edu" not in source.url


@pytest.mark.real_data
def test_either_copy_of_pima_has_the_checksum_and_the_same_rows(server, real_data):
    reader = catalog.reader("uci")
    (source,) = reader.sources("pima")
    whole = gzip.decompress((real_data / f"{source.path}.gz").read_bytes())
    wanted = reader.read(name="pima", root=real_data).digest
    for number, copy in enumerate([whole, whole.rstrip()]):
        server.files[f"/{source.path}"] = copy
        assert reader.read(name="pima", root=server.root / str(number)).digest == wanted
    server.files[f"/{source.path}"] = whole.replace(b"148", b"149")
    with pytest.raises(UserError, match="sha256"):
        reader.read(name="pima", root=server.root)


def test_a_mirror_may_hold_gzipped_copies_and_odd_names(server):
    server.files["/uci/a%20%28b%29.csv.gz"] = gzip.compress(b"1,2\n")
    source = fetch.Source("uci/a (b).csv", server.source.url, "md5:" + hashlib.md5(b"1,2\n").hexdigest())
    assert fetch.obtain(source, server.root) == server.root / "uci/a (b).csv.gz"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (403, "403"),
        (b"\n<!DOCTYPE html><html>Sign in</html>", "web page"),
        (b"", "empty"),
        (ZIP[: len(ZIP) // 2], "cut short"),
        (ZIP.replace(b"1 2 3", b"1 2 4", 1), "damaged"),
        (lambda handler: handler.reply(ZIP[:100], len(ZIP)), "broke off"),
        (zipped({"../outside.txt": "x"}), "outside the archive"),
        (zipped({"/outside.txt": "x"}), "outside the archive"),
    ],
    ids=["403", "html", "empty", "half", "corrupt", "dropped", "parent", "absolute"],
)
def test_a_bad_answer_leaves_nothing_and_says_what_to_do(server, tmp_path, answer, cause):
    server.files["/sets/a.zip"] = answer
    with pytest.raises(UserError, match=cause) as caught:
        fetch.obtain(server.source, server.root)
    assert server.source.url in str(caught.value)
    assert str(server.root / "sets/a.zip") in str(caught.value)
    assert kept(tmp_path) == []

    server.files["/sets/a.zip"] = ZIP
    assert fetch.obtain(server.source, server.root).read_bytes() == ZIP


def test_a_wrong_checksum_is_discarded(server, tmp_path):
    server.files["/sets/a.zip"] = ZIP
    with pytest.raises(UserError, match=f"md5 is {hashlib.md5(ZIP).hexdigest()}, not 00"):
        fetch.obtain(fetch.Source("sets/a.zip", server.source.url, "md5:00"), server.root)
    assert kept(tmp_path) == []


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(fetch, "TIMEOUT", 0.1)
    server.files["/sets/a.zip"] = lambda _: server.over.wait()
    with pytest.raises(UserError, match="no answer within"):
        fetch.obtain(server.source, server.root)


def test_racing_jobs_share_one_download(server):
    def slowly(handler):
        server.over.wait(0.2)
        handler.reply(ZIP, len(ZIP))

    server.files["/sets/a.zip"] = slowly
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda _: fetch.obtain(server.source, server.root).read_bytes(), range(4)))
    assert contents == [ZIP] * 4
    assert len(server.requests) == 1


def test_offline_asks_no_server_and_writes_nothing(server, monkeypatch, tmp_path):
    monkeypatch.setenv("AEBENCH_OFFLINE", "1")
    with pytest.raises(UserError, match="AEBENCH_OFFLINE"):
        fetch.obtain(server.source, server.root)
    assert server.requests == []
    assert list(tmp_path.iterdir()) == []


def test_a_read_only_root_sends_downloads_to_the_cache(server, monkeypatch, tmp_path):
    server.root.mkdir()
    monkeypatch.setattr(fetch.os, "access", lambda path, _: path != server.root)  # chmod does not stop root
    server.files["/sets/a.zip"] = ZIP
    assert fetch.obtain(server.source, server.root) == tmp_path / "cache/sets/a.zip"
    assert fetch.find(server.source, server.root) == tmp_path / "cache/sets/a.zip"


def test_an_explicit_root_replaces_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("AEBENCH_DATA", str(tmp_path / "a"))
    assert fetch.search_roots(None) == [tmp_path / "a", fetch.cache_folder()]
    assert fetch.search_roots(tmp_path / "b") == [tmp_path / "b", fetch.cache_folder()]


def test_loading_fetches_what_it_lacks(server):
    server.files["/ucr/Yoga.zip"] = YOGA
    assert catalog.load({"family": "ucr", "name": "Yoga", "root": str(server.root)}).x.shape == (20, 3)


def test_list_fetch_and_check(server, capsys):
    def run(*words):
        status = cli.main([*words, "--root", str(server.root)])
        return status, " ".join("".join(capsys.readouterr()).split())

    server.files["/ucr/Yoga.zip"] = YOGA
    status, text = run("list")
    assert status == 0
    for line in ("ucr/Yoga missing", "ucr/GunPoint on disk", "uci/sonar missing", "images/norb missing"):
        assert line in text
    assert run("check", "shapes") == (0, "0 good, 0 bad, 3 not on disk")
    assert run("check", "ucr/Yoga")[0] == 1
    assert server.requests == []

    status, text = run("fetch", "shapes/convex", "ucr/Yoga", "ucr/GunPoint")
    assert status == 1
    assert "convex.zip and save it as" in text
    assert "ucr/Yoga: 20 rows" in text
    assert not any("GunPoint" in request for request in server.requests)
    assert "ucr/Yoga on disk" in run("list", "ucr/Yoga")[1]
    assert run("check", "ucr/Yoga")[0] == 0

    (server.root / "ucr/Yoga.zip").write_bytes(YOGA[:100])
    status, text = run("check", "ucr/Yoga")
    assert status == 1
    assert "cut short" in text


@pytest.mark.parametrize(
    ("word", "meant"),
    [("mnist/rott", "rot"), ("shape/rect", "shapes"), ("Yoga", "ucr/Yoga"), ("images/cifar", "cifar10")],
)
def test_a_misspelt_name_stops_every_download(server, capsys, word, meant):
    assert cli.main(["fetch", "shapes/rect", word]) == 1
    assert f"Did you mean '{meant}'?" in capsys.readouterr().err
    assert server.requests == []


@pytest.mark.real_data
def test_the_published_checksums_match_real_files(real_data):
    for source in catalog.reader("mnist").sources("full") + catalog.reader("shapes").sources("rect"):
        assert fetch.fault_on_disk(source, fetch.find(source, real_data)) is None
