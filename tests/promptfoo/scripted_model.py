"""A model on loopback that speaks OpenAI's and Anthropic's APIs, and also grades for both tools."""

import json
import re
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# A grader passes exactly the answers that have this word.
PLEASING_WORD = "Indubitably"


def grade(text: str) -> str | None:
    """The reply to a grader's request, or None if `text` is no such request."""
    passes = PLEASING_WORD in text
    if markers := sorted(set(re.findall(r"VERDICT-[0-9a-f]+", text))):
        verdict = {"reason": "scripted", "quotes": [PLEASING_WORD] if passes else [], "score": int(passes)}
        return "\n".join(f"{marker} {json.dumps(verdict)}" for marker in markers)
    if "<Rubric>" in text:
        return json.dumps({"reason": "scripted", "pass": passes, "score": int(passes)})
    if "[Criterion]" in text:
        return "Y" if passes else "N"
    if "<submitted_answer>" in text:
        return json.dumps({"reason": "scripted", "category": "C" if passes else "D"})
    if "evaluation steps" in text.lower():
        is_scoring = '"score"' in text
        return json.dumps({"score": 10 * passes, "reason": "scripted"} if is_scoring else {"steps": ["Read it."]})
    return None


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        # Gives the answer to the text of a conversation.
        self.script: Callable[[str], str] = str
        # The model, temperature and messages of each request but the graders'.
        self.requests: set[str] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request: Any) -> str:
        messages = [("system", text_of(request["system"]))] if request.get("system") else []
        messages += [(message["role"], text_of(message["content"])) for message in request["messages"]]
        text = "\n".join(content for _, content in messages)
        if (reply := grade(text)) is not None:
            return reply
        self.requests.add(json.dumps([request["model"], request.get("temperature") or 0, messages]))
        return self.script(text)


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply: dict[str, Any] = {"id": "scripted", "model": request.get("model")}
        if self.path.endswith("/chat/completions"):
            message = {"role": "assistant", "content": self.server.answer(request)}
            reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
            reply["usage"] = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        elif self.path.endswith("/messages"):
            reply |= {"type": "message", "role": "assistant", "stop_reason": "end_turn"}
            reply["content"] = [{"type": "text", "text": self.server.answer(request)}]
            reply["usage"] = {"input_tokens": 1, "output_tokens": 1}
        else:
            self.send_error(404)
            return
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests out of the report."""
