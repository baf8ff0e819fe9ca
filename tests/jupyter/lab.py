"""JupyterLab in Chromium."""

import contextlib
import os
import secrets
import subprocess
import sys
import time

import nbformat
import nbformat.sign
from jupyter_server.serverapp import list_running_servers
from playwright.sync_api import expect, sync_playwright

# Keep the browser from calling anywhere but the server that the test starts.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE = 120_000


class Lab:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def execute(self, command, **arguments):
        script = "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }"
        self.page.evaluate(script, [command, arguments])

    def open(self, notebook, trusted=False):
        """Shows `notebook` in place of the one before."""
        name = f"{secrets.token_hex(4)}.ipynb"
        nbformat.write(notebook, self.folder / name)
        if trusted:
            nbformat.sign.NotebookNotary().sign(nbformat.read(self.folder / name, as_version=4))
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(it => it.dispose())")
        self.execute("docmanager:open", path=name)
        expect(self.page.locator(".jp-Cell")).to_have_count(len(notebook.cells))

    def set_theme(self, theme):
        self.execute("apputils:change-theme", theme=f"JupyterLab {theme}")
        body = self.page.locator("body")
        expect(body).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)


@contextlib.contextmanager
def running_lab(folder):
    token = secrets.token_hex()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1"]
    command += [f"--IdentityProvider.token={token}", "--expose-app-in-browser"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--allow-root"] if os.geteuid() == 0 else []
    expect.set_options(timeout=PATIENCE)
    with subprocess.Popen(command, cwd=folder) as server, sync_playwright() as playwright:
        try:
            while not (running := [it for it in list_running_servers() if it["token"] == token]):
                assert server.poll() is None, "JupyterLab has ended"
                time.sleep(0.2)
            executable = os.environ["CHROMIUM"]
            browser = playwright.chromium.launch(executable_path=executable, args=QUIET)
            # JupyterLab draws only the cells that are in view.
            page = browser.new_page(viewport={"width": 1100, "height": 16000})
            page.goto(f"{running[0]['url']}lab?reset&token={token}", timeout=PATIENCE)
            expect(page.locator(".jp-Launcher")).to_be_visible()
            page.evaluate("async () => { await jupyterapp.restored }")
            yield Lab(page, folder)
        finally:
            server.terminate()
