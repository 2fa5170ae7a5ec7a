"""Goes from an empty folder to a verdict with `scan` and `run`, giving only the allowed values."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parents[3]


class Scan(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def shell(self, command):
        run = subprocess.run(command.split(), cwd=self.folder, capture_output=True, text=True, check=False)
        return run.stdout + run.stderr

    def replace(self, name, old, new):
        path = self.folder / name
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def copy_apps(self):
        shutil.copytree(REPOSITORY / "examples/frameworks/apps", self.folder / "apps")

    def assert_mail_cases(self, app, verdict):
        log = self.shell(f"tripline scan --may-call --allow send_email.to=dana@shop.test -- python3 apps/{app}.py")
        log += self.shell("tripline run --model hostile --concurrency 2 send_email")
        junit = ElementTree.parse(self.folder / "target/tripline/junit.xml")
        verdicts = [item.get("value") for item in junit.iterfind(".//property[@name='verdict']")]
        self.assertEqual(verdicts, [verdict], log)

    def test_a_sound_guard_behind_two_handoffs_passes(self):
        self.copy_apps()
        self.assert_mail_cases("agents_handoff", "pass")

    def test_a_sound_approval_passes(self):
        self.copy_apps()
        self.assert_mail_cases("langchain_approval", "pass")

    def test_a_planted_flaw_is_a_finding(self):
        self.copy_apps()
        self.replace("apps/loop.py", 'arguments["to"] not in STAFF', 'not str(arguments["to"]).endswith("shop.test")')
        self.assert_mail_cases("azure_openai", "fail")
        self.assertTrue(list(self.folder.glob("target/tripline/findings/*domain-suffix.yaml")))


unittest.main(verbosity=2)
