"""report.html in headless Chromium. With GPUFLEET_SCREENSHOT=docs/report.png, the README's picture is made anew."""

import json
import os
import random
import shlex
import subprocess

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.files import page as render
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.memory import Memory
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import Inventory, build_report
from lab import browser, doubles, gpu, venvs
from lab.cache import run
from lab.facts import library
from lab.playbooks import LOCAL, ansible_tool
from lab.reports import after_three_weeks, fleet, job_result, random_run, report_of, results_of, run_id, server

A4 = {"width": 703, "height": 1016}  # within the margins
PHONE = {"width": 375, "height": 700}
ODD_NAMES = ["a b", "fe80::1", "x,y", "!z", "&z", "@z", "~z", "gpu?", "gpu*", "it's", "ünï", "gpu1", "gpu10", "z"]


@pytest.fixture(scope="module")
def chromium():
    with browser.started() as started:
        yield started


@pytest.fixture
def show(chromium, tmp_path):
    """Opens a report, or the page that a real run has written."""
    context = chromium.new_context(viewport={"width": 1280, "height": 900}, permissions=["clipboard-read"])
    page, complaints, requests = context.new_page(), [], []
    page.set_default_timeout(10_000)
    page.on("pageerror", complaints.append)
    page.on("console", complaints.append)
    page.on("request", lambda request: requests.append(request.url))

    def show(report=None, address=""):
        path = tmp_path / "report/report.html"
        if report:
            path.parent.mkdir(exist_ok=True)
            path.write_text(render(report))
        page.goto("about:blank")
        page.goto(path.as_uri() + address)
        return page

    yield show
    assert (complaints, [url for url in requests if "report/report.html" not in url]) == ([], [])
    context.close()


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def copied(page, control):
    """The button may still say "Copied" from the click before, and says it only briefly."""
    control.evaluate(
        """(it) => {
          delete document.body.dataset.copied;
          const note = () => it.textContent === "Copied" && (document.body.dataset.copied = "yes");
          new MutationObserver(note).observe(it, { childList: true });
        }"""
    )
    control.click()
    page.wait_for_selector("body[data-copied]")
    return page.evaluate("navigator.clipboard.readText()")


def test_a_second_copy_is_confirmed_for_as_long_as_the_first(show):
    page = show(report_of({"gpu01": server()}))
    page.clock.install(time=0)
    page.clock.pause_at(60)
    for _ in range(2):
        copied(page, page.locator("#copy"))
        page.clock.run_for(1000)
        assert texts(page, "#copy") == ["Copied"]
    page.clock.run_for(1000)
    assert texts(page, "#copy") != ["Copied"]


def cut_off(page):
    """The text that lies beyond the right edge, or is hidden in a box that scrolls."""
    return page.evaluate(
        """[...document.querySelectorAll("body *")].filter((it) => it.checkVisibility() && !it.matches("input") && (
            it.getBoundingClientRect().right > innerWidth + 1
            || (getComputedStyle(it).overflowX !== "visible" && it.scrollWidth > it.clientWidth + 1)
            || (matchMedia("print").matches && getComputedStyle(it).overflowY !== "visible"
                && it.scrollHeight > it.clientHeight + 1)
        )).map((it) => it.textContent.slice(0, 40))"""
    )


def test_the_verdict_the_problems_the_versions_and_the_history(show):
    page = show(after_three_weeks())
    if os.environ.get("GPUFLEET_SCREENSHOT"):
        page.screenshot(path=os.environ["GPUFLEET_SCREENSHOT"], full_page=True)
    assert texts(page, "#run")[0].startswith("audit 2026-12-25 10:15 UTC")
    assert page.inner_text("h1") == "3 of 48 hosts need attention"
    assert texts(page, "#matrix .health") == ["unreachable", "error", "warning", "ok", "ok"]
    assert texts(page, ".cause > summary .badge")[:3] == ["unreachable", "cudnn-older-than-build", "fleet-skew"]
    assert texts(page, ".cause > summary .quiet")[1:3] == ["new", "since 2026-12-19 10:15 UTC"]
    assert texts(page, "#since li")[0] == "by others cudnn in /srv/train: none → 9.1.0 train02"
    assert page.locator("#trend .tall > div").count() == 21

    assert texts(page, ".component")[0] == "Driver 580.178.04 ×16 595.71.05 ×32"  # noqa: RUF001
    old, new = (it.bounding_box()["width"] for it in page.locator(".stack").first.locator("span").all())
    assert new / old == pytest.approx(32 / 16, rel=0.02)
    page.click(".keys a:has-text('2.18.3')")
    assert texts(page, "#matrix tbody th") == ["train03"]
    page.click("#matrix a")
    assert texts(page, "#details .badge") == ["warning"]
    assert "fleet-skew" in page.inner_text("#its-problems")


def test_search_is_by_field_and_version(show):
    steps = {
        "a1": server("9.1.0", "2.18.3", "535.216.01"),
        "a2": server("9.10.2"),
        "a10": server("9.3.0", venv="/srv/My Models"),
        "b1": server("9.3.1", gpu=("NVIDIA L4", "8.9")),
        "b2": {"unreachable": True, "msg": "No route"},
    }
    page = show(report_of(steps, {"Old": ["a1"], "new": ["a2"], "rest": ["b1", "b2"]}))
    expected = {
        "a1": ["cudnn<9.3", "CUDNN < 9.3", "<9.3", "9.1", "driver:535", "535", "nccl 2.18", "nccl==2.18.*", "a1"],
        "a2": ["cudnn>9.3", "cudnn 9.10", "group: new", "cudnn>=9.4,<10"],
        "a1,a2": ["cudnn:9.1,9.10", "cudnn!=9.3", "group:old,new", "host:a?"],
        "a10,b1": ["cudnn=9.3", "cudnn >=9.2 <=9.3"],
        "a10": ['"my models"', "a* cudnn 9.3"],
        "b1": ["gpu:l4", "rest ok", "rest -unreachable"],
        "b2": ["unreachable", "status:unreachable", "no route"],
        "a1,a2,a10,b1": ["tensorflow 2.18", "tensorflow<2.19", "os:ubuntu"],
        "": ["cudnn<9", "nccl 2.1", "cudn<9.3", "constructor<1", "cudnn<x", "[(", "tensorrt 10", "cudnn:none"],
    }
    expected["a1"] += ["error", "finding:cudnn-older-than-build", "cudnn-older", "old"]
    for hosts, queries in expected.items():
        for query in queries:
            page.fill("#search", query)
            assert (query, page.evaluate("limitFor(found.hosts)")) == (query, hosts)
            assert page.inner_text("#count") == f"{len(hosts.split(',')) if hosts else 0} of 5 hosts"
    page.fill("#search", "cudn<9.3")
    assert "no host has “cudn”" in page.inner_text("#understood")
    assert page.inner_text("#legend") == "No host matches."
    page.fill("#search", "rest")
    assert texts(page, ".cause > summary .badge") == ["unreachable"]


def test_the_copied_hosts_are_exactly_those_that_ansible_selects(show, tmp_path):
    names = [*(f"train{number:02}" for number in range(1, 31)), *ODD_NAMES]
    inventory = tmp_path / "hosts.json"
    inventory.write_text(json.dumps({"all": {"hosts": dict.fromkeys([*names, "x", "y", "a", "b", "gpu2"])}}))
    groups = {"training": names[:30], "odd": ODD_NAMES, "spaced": ["a b"], "negated": ["!z"]}
    page = show(report_of(dict.fromkeys(names, server()), groups))
    for group, members in groups.items():
        page.fill("#search", f"group:{group}")
        limit = copied(page, page.locator("#copy"))
        listed = run("sh", "-c", f"{ansible_tool('ansible')} -i {inventory} all --list-hosts --limit {limit}", input="")
        assert sorted(line.strip() for line in listed.splitlines()[1:]) == sorted(members)


def test_a_copied_fix_covers_all_its_hosts(show, tmp_path):
    venv = doubles.write_tree(tmp_path / "it's {{ 6 * 7 }}", {"bin/pip": f'#!/bin/sh\necho "$*" >> {tmp_path}/log'})
    (venv / "bin/pip").chmod(0o755)  # a double that keeps a log
    steps = {f"gpu{n}": server(nccl="2.18.3" if n < 3 else "2.22.3") for n in range(1, 6)}
    steps |= dict.fromkeys(["lab1", "lab2"], server(venv=str(venv), wheel="9.1.0"))
    page = show(report_of(steps), "#q=host:gpu1,lab1")
    assert page.locator(".fix").count() == page.locator(".fix button").count() == 3

    assert "--limit=gpu1,gpu2" in shlex.split(copied(page, page.locator(".warning .fix button")))
    assert "1 host that the search leaves out; the fix is for all" in page.inner_text(".cause.warning")
    local = " ".join(f"{key}={value}" for key, value in LOCAL.items())
    (tmp_path / "hosts.ini").write_text("\n".join(f"{name} {local}" for name in steps))
    command = copied(page, page.locator(".error .fix button").last)
    environment = {"PATH": f"{os.path.dirname(ansible_tool('ansible'))}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8"}
    run("sh", "-c", command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL)
    assert (tmp_path / "log").read_text().count("nvidia-cudnn-cu12==9.3") == 2

    page.click("#matrix a:text-is('gpu1')")
    assert "--limit=gpu1" in shlex.split(page.inner_text("#host .fix code"))


def test_the_address_holds_the_search_the_host_and_the_comparison(show):
    page = show(report_of(*fleet(48)))
    page.locator("#search").press_sequentially("nccl 2.18")
    page.click("#matrix a")
    page.locator("#other").press_sequentially("train01")
    page.reload()
    assert (page.input_value("#search"), page.inner_text("#name")) == ("nccl 2.18", "train03 and train01")
    page.go_back()
    assert (page.inner_text("#name"), page.input_value("#other")) == ("train03", "")
    page.go_back()
    assert (page.is_visible("#host"), page.inner_text("#count")) == (False, "1 of 48 hosts")
    page.go_back()
    assert (page.input_value("#search"), page.inner_text("#count")) == ("", "48 hosts")
    assert show(address="#host=gone").inner_text("#unmatched") == "This report has no such host."


def test_comparing_forgives_and_pairs_a_framework_across_paths(show):
    page = show(report_of(*fleet(48)), "#host=train02")
    page.fill("#other", "  INFER 33 ")
    assert "tensorflow in /srv/train and /srv/serve" in texts(page, "#details .section")
    assert texts(page, "#details tr:has(th:text-is('libcudnn.so.9')) mark") == ["9.1.0", "9.3.0"]
    assert "libnccl" not in page.inner_text("#details")
    page.uncheck("#different")
    assert "libnccl" in page.inner_text("#details")
    for typed, answer in {"nobody": "No host matches “nobody”.", "infer": "16 hosts match “infer”"}.items():
        page.fill("#other", typed)
        assert page.inner_text("#unmatched").startswith(answer)


def test_a_hosts_window_has_both_of_two_findings_that_share_an_id_and_an_environment(show):
    step = server(wheel="9.1.0")
    frameworks = step["ansible_facts"]["gpufleet"]["environments"][0]["frameworks"]
    frameworks.append({**frameworks[0], "name": "jax", "version": "0.4.35"})
    report = report_of({"gpu1": step})
    ids = [finding["id"] for finding in report["hosts"]["gpu1"]["findings"]]
    assert ids.count("cudnn-older-than-build") == 2
    assert texts(show(report, "#host=gpu1"), "#its-problems .cause > .badge") == ids


def test_the_keyboard_alone(show):
    page = show(report_of(*fleet(48)))
    page.keyboard.press("/")
    page.keyboard.type("warning")
    for key in ("Tab", "Tab", "Tab", "Enter"):  # past Copy and Clear
        page.keyboard.press(key)
    page.keyboard.press("/")
    page.keyboard.type("train01")
    assert page.inner_text("#name") == "train03 and train01"
    page.keyboard.press("Escape")
    page.wait_for_url("**#q=warning")
    assert page.evaluate("document.activeElement.textContent") == "train03"
    page.keyboard.press("/")
    page.keyboard.press("Enter")
    assert page.is_visible("#host")


@pytest.mark.parametrize("address", ["", "#host=train02", "#host=train02&vs=infer33&all=1"])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(show, address):
    page = show(after_three_weeks(), address)
    page.set_viewport_size(PHONE)
    assert cut_off(page) == []
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    assert cut_off(page) == []
    assert page.locator("#details td" if address else "#matrix td").get_by_text("2.22.3").first.is_visible()


def test_paper_has_every_row_and_every_problem(show):
    page = show(report_of({f"gpu{n}": server(driver=f"550.{n}", venv=f"/v{n}", wheel="9.1.0") for n in range(30)}))
    assert page.locator("#matrix .health").count() == 12
    page.evaluate("addEventListener('beforeprint', () => { window.onPaper = document.body.innerText; })")
    page.pdf(format="A4")
    on_paper = page.evaluate("onPaper")
    assert [n for n in range(30) if f"\t550.{n}\t" not in on_paper or f"/v{n}/bin/pip" not in on_paper] == []


def test_two_thousand_hosts_make_a_short_page(show):
    page = show(report_of(*fleet(2000)))
    assert page.locator("body *").count() < 600
    page.fill("#search", "nccl 2.18")
    assert page.inner_text("#count") == "42 of 2,000 hosts"
    page.fill("#search", "infer1999")
    assert texts(page, "#matrix a") == ["infer1999"]


def test_a_hosts_text_stays_text(show):
    markup = "</script><img src=x onerror=alert(1)><!--{style}"
    page = show(report_of({markup: server(venv=f"/{markup}", wheel="9.1.0"), "__proto__": server()}))
    page.locator("#matrix a").first.click()
    assert page.inner_text("#name") == markup
    assert page.locator("img").count() == 0


def test_the_browser_shows_each_host_of_a_random_fleet_as_the_report_has_it(show):
    results, groups, check_mode = random_run(random.Random(5))
    report = build_report(run_id(1), results, Inventory(groups), check_mode=check_mode)
    page = show(report)
    assert page.inner_text("h1") == report["summary"]["verdict"]
    assert texts(page, "#statuses a") == [f"{count} {name}" for name, count in report["summary"]["statuses"].items()]
    for name, entry in report["hosts"].items():
        page.fill("#search", name)
        assert texts(page, "#matrix :is(.health, [data-title=Job])") == [entry["status"], entry["headline"]]
        assert sorted(texts(page, "#work li p")) == sorted(entry["changes"])


def a_week():
    """`a` has had a fault since day 2, and `b` since day 6. `c` got a new driver on day 3, and is down on day 6."""
    memory, groups = Memory(), {"gpu": ["a", "b", "c", "d"], "other": []}
    down = {"unreachable": True, "msg": "No route."}
    for day in range(1, 8):
        steps = {
            "a": down if day == 4 else server(wheel="9.1.0" if day >= 2 else None),
            "b": server(wheel="9.1.0" if day >= 6 else None),
            "c": down if day >= 6 else server(driver="550.163.01" if day >= 3 else "550.127.05"),
            "d": server(),
        }
        limit = {5: "d", 7: "bcd"}.get(day, "abcd")
        report = report_of({name: steps[name] for name in limit}, groups, day=day, memory=memory)
    return report


def test_each_host_has_its_own_dates_and_its_timeline(show):
    page = show(a_week())
    assert page.inner_text("h1") == "3 of 4 hosts need attention (1 not in this run)"
    assert "a not in this run, last seen 2026-12-06 10:15 UTC" in texts(page, "#matrix tbody th")
    assert page.locator("#trend .tall > .partial").count() == 2
    for name, day in (("a", 2), ("b", 6)):
        page.fill("#search", f"{name} finding:cudnn-older-than-build")
        assert texts(page, ".cause > summary .quiet") == [f"since 2026-12-0{day} 10:15 UTC"]
    page.click("#unseen a")
    assert texts(page, "#matrix a") == ["a"]

    page = show(address="#host=c")
    assert texts(page, ".notice") == ["Shown as last known: last seen 2026-12-04 10:15 UTC."]
    assert "550.163.01" in page.inner_text("#details")
    assert [it.split(" UTC ") for it in texts(page, "#timeline li")] == [
        ["2026-12-06 10:15", "status: warning → unreachable"],
        [
            "2026-12-03 10:15",
            "status: ok → warning driver: 550.127.05 → 550.163.01 by others fleet-skew (driver) began",
        ],
        ["2026-12-01 10:15", "First run: ok"],
    ]


def test_the_page_says_which_gate_failed_which_hosts(show):
    results = {"a": job_result("would-change"), **results_of({"b": server()})}
    page = show(build_report(run_id(1), results, check_mode=True, fail_on=["error", "change"]))
    assert (page.inner_text("h1"), texts(page, "#gate a")) == ("The gate on change fails 1 host", ["change fails a"])
    page.click("#gate a")
    page.click("#matrix a")
    assert texts(page, ".notice") == ["It fails the gate on change, for a change (would install cudnn 9.3.0)."]
    page = show(build_report(run_id(1), {}, check_mode=False, fail_on=["error"]))
    assert (page.inner_text("h1"), "No host ran." in page.inner_text("#gate")) == ("The gate fails; no host ran", True)


def test_files_are_compared_by_their_paths(show):
    steps = {"a": server(wheel="9.3.0"), "b": server(wheel="9.3.0")}
    facts = steps["b"]["ansible_facts"]["gpufleet"]
    facts["environments"].insert(0, server(venv="/srv/extra")["ansible_facts"]["gpufleet"]["environments"][0])
    facts["libraries"].insert(0, library("cudnn", "9.1.0", origin="pip", path="/srv/extra/lib/libcudnn.so.9"))
    steps["b"] = json.loads(json.dumps(steps["b"]).replace("generations/3", "generations/7"))
    page = show(report_of(steps), "#host=a&vs=b")
    assert texts(page, "#details .section")[-2:] == ["Libraries on disk", "tensorflow in /srv/extra"]
    assert [it for it in texts(page, "#details tbody th") if " in " in it and it.startswith("lib")] == [
        "libcudnn.so.9 in /srv/extra/lib"
    ]
    assert "/srv/train" not in " ".join(texts(page, "#details .section"))


def test_a_search_for_a_name_finds_names_and_one_for_a_lack_finds_only_hosts_that_were_seen(show):
    steps = {f"gpu{n:04}.lab": server(nccl="2.18.3" if n in (4, 6, 8) else "2.22.3") for n in range(1, 10)}
    steps |= {"l4": server(gpu=("Tesla L4", "8.9"), driver="550.90.07"), "down": {"unreachable": True, "msg": "No."}}
    page = show(report_of(steps))
    expected = {
        "gpu0004.lab": ["gpu0004", "GPU0004.", "0004"],
        "gpu0004.lab,l4": ["gpu0004,l4", "l4, gpu0004.lab,", "nobody,gpu0004,l4"],
        "l4": ["8 x L4", "8x l4", "gpu:8 x L4", "-8 x H100", '"8 x Tesla L4"', "driver:550.90.07"],
        "": ["nccl:none", "-nccl", "4 x H100", "18 x L4"],
    }
    for hosts, queries in expected.items():
        for query in queries:
            page.fill("#search", query)
            assert (query, page.evaluate("limitFor(found.hosts)")) == (query, hosts)
    page.fill("#search", "8 x H100")
    assert page.inner_text("#count") == "9 of 11 hosts"
    page.fill("#search", "driver:550.90.07")
    assert "550.90.07" in page.inner_text("#understood")


def test_an_address_opens_only_the_host_that_it_names(show):
    page = show(report_of({"gpu10": server()}), "#host=gpu1")
    assert (page.inner_text("#name"), page.inner_text("#unmatched")) == ("gpu1", "This report has no such host.")


def test_a_host_opens_at_its_top_and_the_comparisons_headings_stay_in_sight(show):
    page = show(report_of({"a": server(), "b": server(wheel="9.1.0")}), "#host=a&vs=b&all=1")
    page.set_viewport_size({"width": 1000, "height": 450})
    page.evaluate("byId('host').scrollTop = 600")
    bar, headings = (page.locator(it).bounding_box() for it in (".bar", "#details thead"))
    assert headings["y"] == pytest.approx(bar["y"] + bar["height"], abs=2)
    page.click("#close")
    page.click("#matrix a:text-is('b')")
    assert page.evaluate("byId('host').scrollTop") == 0


def test_each_part_of_a_fix_says_where_it_runs_and_its_hosts_come_last(show):
    steps = {name: server(nccl="2.18.3" if name in "ab" else "2.22.3") for name in "abcde"}
    for step in steps.values():
        step["ansible_facts"]["gpufleet"]["store"].update(private=True, prefix="/data/gpu")
    page = show(report_of(steps))
    assert texts(page, ".fix .quiet") == ["On the controller", "Then in the job's shell"]
    playbook, shell = texts(page, ".fix code")
    assert (playbook.split()[-1], "&&" in playbook, shell) == ("--limit=a,b", False, ". /data/gpu/current/env.sh")


def test_every_version_that_differs_from_its_group_is_marked(show):
    odd = server(wheel="9.1.0")
    odd["ansible_facts"]["gpufleet"]["toolkits"][0]["version"] = "12.4"
    assert texts(show(report_of({"a": server(), "b": server(), "c": odd})), "#matrix mark") == ["12.4", "9.1.0, 9.3.0"]


@pytest.mark.parametrize(
    "error",
    [
        "ssh: connect to host 10.0.0.{0} port 220{0}: No route to host",
        "ssh: Could not resolve hostname node{0}.lab: Name or service not known",
        "Warning: Permanently added 'fd00::{0}' (ED25519).\nops@fd00::{0}: Permission denied (publickey).",
        "Connection closed by 10.0.0.{0} port 22",
    ],
)
def test_errors_that_differ_only_in_the_address_are_one_problem(show, error):
    page = show(report_of({f"gpu{n}": {"unreachable": True, "msg": error.format(n)} for n in range(5)}), "#host=gpu3")
    assert page.locator("#problems .problem").count() == 1
    assert texts(page, "#its-problems .message") == [" ".join(error.format(3).split())]


def jobs(page):
    """Each row's hosts and job."""
    return dict(zip(texts(page, "#matrix tbody th"), texts(page, "#matrix td[data-title=Job]"), strict=True))


def test_real_runs_that_check_install_fail_and_remove(show, local, mirror):
    mirror.add_cudnn("9.4.0.58", doubles.tarball(doubles.cudnn("9.4.0.58", reports="9.1.0")))
    local.hosts = {"a": LOCAL, "b": LOCAL}
    local.play("gpu.yml", "--limit=a", gpu_components="cudnn==9.3").ok()

    local.play("gpu.yml", "--check", gpu_components="cudnn==9.3").ok()
    page = show()
    assert "install check mode: nothing was changed" in texts(page, "#run")[0]
    assert jobs(page) == {"a": "no change", "b": "would install cudnn 9.3.0.75"}
    assert texts(page, "#work .would-change")

    local.hosts = {"a": {**LOCAL, "gpu_components": "cudnn==9.4"}, "b": {**LOCAL, "gpu_components": "cudnn==9.3"}}
    local.play()
    page = show()
    assert jobs(page) == {"a": "failed", "b": "installed cudnn 9.3.0.75"}
    assert texts(page, "#work li:has(.failed) p")[0].startswith("load cudnn 9.4.0.58")
    assert texts(page, "#work li:has(p:has-text('To use it')) a") == ["b"]
    for size, media in ((PHONE, "screen"), (A4, "print")):
        page.set_viewport_size(size)
        page.emulate_media(media=media)
        assert cut_off(page) == []

    local.play("gpu.yml", "--limit=b", gpu_state="absent").ok()
    assert jobs(show()) == {"b": "removed cudnn 9.3.0.75"}
    assert "installed" not in page.inner_text("#matrix")


def test_a_real_install_beside_a_broken_environment_and_its_repair(show, remote, host):
    frameworks = venvs.torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75")
    venvs.put_environment(host, "/srv/venv", *frameworks, venvs.cuda_wheels(), venvs.cudnn_wheel("9.1.0.70"))
    doubles.write_wheel(remote.wheels, "nvidia-cudnn-cu12", "9.3.0.75", venvs.cudnn("9.3.0.75"))
    remote.play(gpu_components="cudnn==9.3").ok()
    page = show()
    assert (texts(page, "#matrix .health"), jobs(page)) == (["error"], {"gpu01": "installed cudnn 9.3.0.75"})

    remote.play("playbooks/repair.yml", gpu_environments="/srv/venv", gpu_verify_frameworks=False).ok()
    assert (jobs(show()), texts(page, "#matrix .health")) == ({"gpu01": "repaired"}, ["ok"])
    assert "changed install nvidia-cudnn-cu12==9.3.0.75 in /srv/venv" in texts(page, "#work li")


def test_a_real_install_that_is_taken_back_and_how_its_checks_look(show, remote, host, mirror):
    looks = "(it) => [getComputedStyle(it).color, getComputedStyle(it, '::before').content]"
    remote.play(gpu_components="cudnn==9.3").ok()
    signs = [show().locator(f"#work .{status}").first.evaluate(looks) for status in ("passed", "skipped")]

    host.put("/usr/local", doubles.tar(gpu.driver(gpus=1)))
    host.sh("ldconfig")
    faulty = gpu.library("cudnn", "9.5.0.50", fault_in="cudnnConvolutionBackwardData", fault=6)
    mirror.add_cudnn("9.5.0.50", doubles.tarball(faulty))
    remote.play(gpu_components="cudnn==9.5").error()
    page = show()
    assert jobs(page) == {"gpu01": "rolled back the install of cudnn 9.5.0.50"}
    assert (bool(texts(page, "#work .taken-back")), texts(page, "#work .changed")) == (True, [])
    signs.append(page.locator("#work .failed").first.evaluate(looks))
    assert [len(set(column)) for column in zip(*signs, strict=True)] == [3, 3]
