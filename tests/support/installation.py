"""Terret, installed in a namespace of the test cluster from `terret cluster manifests`."""

import contextlib
import json
import os
import secrets
import subprocess
from unittest import mock

import yaml

from terret.runs.cluster.remote import Remote
from tests.support.cluster import PATIENCE_SECONDS, eventually, kubectl, new_namespace, terret_image
from tests.support.user import TERRET

FINAL = ("Succeeded", "Failed", "Cancelled", "Skipped")


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def send_signal(pod, name):
    container = pod["status"]["containerStatuses"][0]["containerID"].partition("://")[2]
    subprocess.run(["ctr", "-n", "k8s.io", "tasks", "kill", "--signal", name, container], check=True)


class Installation:
    def __init__(self, namespace, image=None):
        self.image = image or terret_image()
        self.namespace, self.name = namespace, namespace.name
        self.kubectl, self.apply, self.get = namespace.kubectl, namespace.apply, namespace.get
        self.user_kubeconfig = namespace.kubeconfig.with_name("user-kubeconfig")
        """It has the Role terret-user, and no other right."""

    def install(self):
        kubectl("label", "namespace", self.name, "pod-security.kubernetes.io/enforce=restricted", "--overwrite")
        command = [TERRET, "cluster", "manifests", "--namespace", self.name, "--image", self.image]
        kubectl("apply", "-f", "-", stdin=subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        self.kubectl("create", "serviceaccount", "someone", check=False)
        binding = ("--role=terret-user", f"--serviceaccount={self.name}:someone")
        self.kubectl("create", "rolebinding", "someone", *binding, check=False)
        config = yaml.safe_load(self.namespace.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "someone", "--duration=12h").strip()}
        self.user_kubeconfig.write_text(yaml.safe_dump(config))
        self.wait_until_ready()

    def sign_in(self, user):
        user.env["KUBECONFIG"] = str(self.user_kubeconfig)
        return user

    def remote(self):
        """A user's way to the gateway."""
        with mock.patch.dict(os.environ, KUBECONFIG=str(self.user_kubeconfig)):
            return Remote(PATIENCE_SECONDS)

    def script(self, *rules):
        """Saves the rules of a scripted model, and returns the value for a resource's `model`."""
        name, data = f"script-{secrets.token_hex(3)}", {"model.yaml": yaml.safe_dump({"rules": list(rules)})}
        self.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
        return f"script:{name}/model.yaml"

    def status(self, kind, name):
        return self.get(f"{kind}.terret.dev", name).get("status", {})

    def finished(self, name):
        """The status of an AgentRun, once it has ended."""
        return eventually(lambda: (s := self.status("agentrun", name))["phase"] in FINAL and s, f"the end of {name}")

    def pods(self, part):
        """`part` is gateway, controller or agent."""
        return self.get("pods", "-l", f"app.kubernetes.io/component={part}")

    def log(self, part):
        return self.kubectl("logs", f"deployment/terret-{part}", "--tail=200", check=False).stdout

    def kill(self, part):
        """With SIGKILL, which leaves no time to wind up. It comes back in a new pod."""
        send_signal(pod := self.pods(part)[0], "SIGKILL")
        self.kubectl("delete", "pod", pod["metadata"]["name"], "--grace-period=1")

    def scale(self, part, replicas):
        self.kubectl("scale", f"deployment/terret-{part}", f"--replicas={replicas}")
        eventually(lambda: len(self.pods(part)) == replicas, f"{replicas} pods of the {part}")

    def wait_until_ready(self):
        for part in ("gateway", "controller"):
            timeout = f"--timeout={PATIENCE_SECONDS}s"
            done = self.kubectl("rollout", "status", f"deployment/terret-{part}", timeout, check=False)
            assert done.returncode == 0, done.stderr + self.log(part)
        eventually(self.controller_stats, "the controller to reach the gateway")

    def controller_stats(self):
        """Its `apiCalls` so far, `rssBytes` and number of `resources`. None while it does not reach the gateway."""
        for pod in self.pods("controller"):
            path = f"/api/v1/namespaces/{self.name}/pods/{pod['metadata']['name']}:8080/proxy/healthz"
            if (done := kubectl("get", "--raw", path, check=False)).returncode == 0:
                return json.loads(done.stdout)
        return None


@contextlib.contextmanager
def new_installation(image=None):
    with new_namespace() as namespace:
        installation = Installation(namespace, image)
        installation.install()
        yield installation
