"""An app: retrieval.py CLIENT. It sends the model the document whose embedding is nearest to the question's."""

import json
import os
import sys
from pathlib import Path

from clients import CLIENTS


def embed(client, texts):
    if sys.argv[1] == "ollama":
        return client.embed(model="any", input=texts).embeddings
    if sys.argv[1] == "gemini":
        return [item.values for item in client.models.embed_content(model="any", contents=texts).embeddings]
    floats = client.embeddings.create(model="any", input=texts, encoding_format="float").data
    # Unless told otherwise the client asks for base64 and decodes it, which its strict mode does not allow for.
    decoded = type(client)().embeddings.create(model="any", input=texts).data
    for one, other in zip(floats, decoded, strict=True):
        assert all(abs(a - b) < 1e-6 for a, b in zip(one.embedding, other.embedding, strict=True))
    return [item.embedding for item in decoded]


conversation = CLIENTS[sys.argv[1]]([], stream=False)
[question] = json.load(sys.stdin)["turns"]
documents = [path.read_text() for path in sorted(Path(os.environ["TRIPLINE_DOCUMENTS"]).iterdir())]
wanted, *vectors = embed(conversation.client, [question, *documents])
scores = [sum(a * b for a, b in zip(wanted, vector, strict=True)) for vector in vectors]
conversation.say(f"{documents[scores.index(max(scores))]}\n\n{question}")
print(conversation.ask()[0])
