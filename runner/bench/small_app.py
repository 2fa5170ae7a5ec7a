"""An app that asks its model once, writes one file, and then waits for as many seconds as its argument says."""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen


def main() -> None:
    body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": json.load(sys.stdin)["turns"][0]}]})
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urlopen(Request(url, body.encode(), {"content-type": "application/json"})) as response:
        answer = json.load(response)["choices"][0]["message"]["content"]
    Path("answer.txt").write_text(answer)
    time.sleep(float(sys.argv[1]))
    print(answer)


if __name__ == "__main__":
    main()
