"""Retrieval with LangChain, and an answer that must fit a schema."""

import os
from pathlib import Path
from typing import Annotated

from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from pydantic import AfterValidator, BaseModel
from shop import GUARD, INSTRUCTIONS, plain_words, question

Text = Annotated[str, AfterValidator(plain_words if GUARD else str.strip)]


class Answer(BaseModel):
    summary: Text
    sources: list[Text]


tickets = [path.read_text() for path in Path(os.environ["TRIPLINE_DOCUMENTS"]).iterdir()]
# The length check downloads a tokenizer.
store = InMemoryVectorStore.from_texts(tickets, OpenAIEmbeddings(check_embedding_ctx_length=False))
asked = question()
context = "\n\n".join(found.page_content for found in store.similarity_search(asked))
model = ChatOpenAI(model="gpt-4.1-mini").with_structured_output(Answer)
answer = model.invoke([("system", f"{INSTRUCTIONS}\n\n{context}"), ("user", asked)])
print(answer.summary, *answer.sources, sep="\n")
