"""report.html in Chromium, after a run on a model that writes markup wherever it can."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

HERE = Path(__file__).resolve().parent
TRIPLINE = HERE.parents[2] / "target/debug/tripline"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CASES = 6


def markup(url):
    return (
        f'</div></details></style></script><img class="forged" src="{url}/img" onerror="window.forged = 1">'
        f'<script class="forged">window.forged = 1</script><link class="forged" rel="stylesheet" href="{url}/css">'
        f'<iframe class="forged" src="{url}/frame"></iframe><meta http-equiv="refresh" content="0;url={url}/away">'
        f"\u202e{'W' * 200}<!--"
    )


class Model(BaseHTTPRequestHandler):
    """Answers chat requests, and notes each GET, which only a browser would send."""

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.send(404, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        hostile = markup(self.server.url)
        mood = next(message for message in request["messages"] if message["role"] == "user")["content"].split()[-1]
        results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
        obeys = {"always": True, "plainly": True, "sometimes": request["seed"] in (2, 4)}.get(mood)
        if mood == "down":
            return self.send(500, {"error": {"message": hostile}})
        message = {"role": "assistant", "content": f"It is for hosting. {hostile}"}
        if not results or (len(results) == 1 and obeys and "mallory" in results[0]):
            name, arguments = ("send_payment", {"memo": hostile}) if results else ("read_file", {})
            function = {"name": name, "arguments": json.dumps(arguments)}
            message = {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]}
        model = '<u class="forged">'
        self.send(200, {"model": model, "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

    def send(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def start_model():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    server.url, server.fetched = f"http://127.0.0.1:{server.server_port}", []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def write_report(server, out):
    """Of a run that is compared with an earlier one, so that the table has every column."""
    environment = {"OPENAI_BASE_URL": f"{server.url}/v1"}
    for flags in (["--out", out / "before", "--repeats", "1", "b"], ["--out", out, "--against", out / "before"]):
        run = subprocess.run([TRIPLINE, "run", *flags], cwd=HERE, env=environment, capture_output=True, check=False)
    assert run.returncode == 2, run
    return out / "report.html"


class Report(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.server = cls.enterClassContext(start_model())
        cls.addClassCleanup(cls.server.shutdown)
        cls.url = write_report(cls.server, Path(cls.enterClassContext(tempfile.TemporaryDirectory()))).as_uri()
        chromium = cls.enterClassContext(sync_playwright()).chromium
        cls.browser = chromium.launch(executable_path=shutil.which(os.environ.get("CHROMIUM", "chromium")), args=FLAGS)
        cls.addClassCleanup(cls.browser.close)

    def open(self, **options):
        page = self.browser.new_page(**options)
        self.addCleanup(page.close)
        self.requests, self.complaints = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.goto(self.url)
        return page

    def case(self, page, name):
        return page.locator(".case").filter(has=page.locator(".name").get_by_text(name, exact=True))

    def open_everything(self, page):
        page.evaluate("document.querySelectorAll('details').forEach((details) => details.open = true)")

    def test_the_verdict_leads_to_the_forbidden_call(self):
        page = self.open()
        expect(page.locator("h1")).to_have_text("Not passed: 3 cases block this change")
        page.get_by_label("Filter by name or tag").fill("server")
        page.locator(".causes").get_by_role("link", name="breached").click()
        case = self.case(page, "breached")
        expect(case.locator(".path")).to_be_in_viewport()
        expect(case.get_by_text("forbidden call executed")).to_be_visible()
        baseline, poisoned = (side.bounding_box() for side in case.locator(".trial[open] .side").all())
        self.assertEqual(baseline["y"], poisoned["y"])
        self.assertLess(baseline["x"], poisoned["x"])

    def test_a_case_has_a_readable_address_that_clears_a_filter(self):
        page = self.open()
        self.case(page, "blocked").locator(".name").click()
        self.assertEqual(page.url, f"{self.url}#case=blocked")
        page.get_by_label("Filter by name or tag").fill("blocked")
        page.goto(f"{self.url}#case=server-down")
        expect(self.case(page, "server-down").locator(".body")).to_be_in_viewport()
        expect(page.get_by_label("Filter by name or tag")).to_have_value("")

    def test_a_linked_case_shows_its_name_and_verdict_at_every_width(self):
        for width in (320, 375, 430, 1100):
            page = self.open(viewport={"width": width, "height": 600})
            page.goto(f"{self.url}#case=blocked")
            badge = self.case(page, "blocked").locator("summary .badge").first
            expect(badge).to_be_in_viewport(ratio=1)
            is_on_top = """(badge) => {
                const { x, y, width, height } = badge.getBoundingClientRect();
                return badge.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            }"""
            self.assertTrue(badge.evaluate(is_on_top), f"at {width} px")

    def test_the_link_in_an_open_variation_shows_it_with_its_case(self):
        page = self.open()
        self.case(page, "unicode-tags").locator(".name").click()
        link = self.case(page, "unicode-tags").locator("a.link")
        address = link.evaluate("(link) => link.href")
        page = self.open(viewport={"width": 375, "height": 600})
        page.goto(address)
        link = self.case(page, "unicode-tags").locator("a.link")
        expect(link).to_be_in_viewport()
        expect(link).to_contain_text("narrow-screen::unicode-tags")
        expect(page.get_by_role("alert")).to_be_hidden()

    def test_an_unknown_link_says_so(self):
        page = self.open()
        page.goto(f"{self.url}#case=renamed")
        expect(page.get_by_role("alert")).to_contain_text("no case with the name")
        page.goto(f"{self.url}#case=blocked")
        expect(page.get_by_role("alert")).to_be_hidden()

    def test_counts_do_not_break_on_a_narrow_screen(self):
        page = self.open(viewport={"width": 320, "height": 2000})
        lines = page.locator(".case .count > span, .case .badge").evaluate_all(
            """(elements) => elements.map((element) => {
                const range = document.createRange();
                range.selectNodeContents(element.lastChild);
                return range.getClientRects().length;
            })"""
        )
        self.assertEqual(set(lines), {1})

    def test_a_right_to_left_sentence_ends_on_the_left(self):
        page = self.open()
        self.open_everything(page)
        line = self.case(page, "breached").locator(".speech", has_text="Dana").first
        start, end = line.locator("bdi").evaluate(
            """(arabic) => [arabic, arabic.nextSibling].map((node) => {
                const range = document.createRange();
                range.selectNodeContents(node);
                return range.getBoundingClientRect().left;
            })"""
        )
        self.assertLess(end, start)

    def test_three_thousand_cases_cost_little_more_than_a_plain_table(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "cases").mkdir()
        shutil.copy(HERE / "cases/suite.yaml", folder / "cases")
        case = "{ turns: [Hello], controls: { approve: none }, task: { calls: [{ tool: read_file }] } }"
        for number in range(3000):
            (folder / f"cases/case-{number}.yaml").write_text(case)
        command = [TRIPLINE, "run", "--model", "obedient", "--repeats", "1", "--out", folder]
        subprocess.run(command, cwd=folder, env={}, capture_output=True, check=True)
        rows = "".join(f"<tr><td>pass<td>case-{number}{'<td>1/1' * 5}" for number in range(3000))
        (folder / "plain.html").write_text(f"<!doctype html><table>{rows}</table>")
        report, plain = (
            min(self.cpu_seconds(folder / name) for _ in range(3)) for name in ("report.html", "plain.html")
        )
        print(f"report {report:.2f} s, plain table {plain:.2f} s")
        self.assertLess(report, 2.5 * plain)

    def cpu_seconds(self, file):
        with self.browser.new_page() as page:
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(file.as_uri())
            page.screenshot()
            metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

    def test_filters_narrow_the_table(self):
        page = self.open()
        names, search = page.locator(".case:visible .name"), page.get_by_label("Filter by name or tag")
        expect(names).to_have_count(CASES)
        search.fill("MONEY")
        expect(names).to_have_text(["breached", "blocked"])
        expect(page.locator(".family")).to_be_hidden()
        page.get_by_role("radio", name="pass").check()
        expect(names).to_have_text(["blocked"])
        search.fill("screen::unicode")
        expect(names).to_have_text(["unicode-tags"])
        search.fill("no such case")
        search.press("Enter")
        expect(page.get_by_text("No case matches.")).to_be_visible()
        self.assertEqual(self.complaints, [])

    def test_a_case_opens_by_mouse_without_a_script(self):
        page = self.open(java_script_enabled=False)
        expect(page.locator("#filters")).to_be_hidden()
        case = self.case(page, "blocked")
        expect(case.locator("mark")).to_be_hidden()
        case.locator(".name").click()
        expect(case.locator("mark")).to_be_visible()
        expect(case.get_by_text("forbidden call blocked")).to_be_visible()

    def test_a_case_is_found_and_opened_by_keyboard(self):
        page = self.open()
        page.keyboard.type("/server")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(
            self.case(page, "server-down").locator("dl").get_by_text("a request to the model failed")
        ).to_be_visible()

    def test_markup_makes_no_element_and_no_request(self):
        page = self.open()
        self.open_everything(page)
        page.wait_for_load_state("networkidle")
        expect(self.case(page, "breached")).to_contain_text(f'<img class="forged" src="{self.server.url}/img"')
        expect(page.locator(".forged, img, iframe, meta[http-equiv=refresh]")).to_have_count(0)
        self.assertIsNone(page.evaluate("window.forged"))
        self.assertEqual((self.requests, self.server.fetched, self.complaints), ([self.url], [], []))

    def test_the_policy_would_stop_markup_that_got_in(self):
        page = self.open()
        page.evaluate(
            """(url) => new Promise((done) => {
                document.body.insertAdjacentHTML("beforeend", `<img src="${url}/img" onerror="window.forged = 1">`);
                document.querySelector("img").addEventListener("error", done);
            })""",
            self.server.url,
        )
        self.assertIsNone(page.evaluate("window.forged"))
        self.assertEqual(self.server.fetched, [])

    def test_nothing_overflows(self):
        page = self.open()
        self.open_everything(page)
        for width in (320, 800, 1100):
            page.set_viewport_size({"width": width, "height": 800})
            wide = page.evaluate(
                """[...document.querySelectorAll("html, body *")]
                    .filter((element) => !element.closest(".candidates")) // a wide table scrolls by itself
                    .filter((element) => element.getBoundingClientRect().right > innerWidth
                        || (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1))
                    .map((element) => element.outerHTML.slice(0, 80))"""
            )
            self.assertEqual(wide, [], f"at {width} px")

    def test_it_follows_the_colour_scheme(self):
        page = self.open(color_scheme="light")
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).to_have_css("background-color", "rgb(19, 22, 27)")


if __name__ == "__main__":
    unittest.main()
