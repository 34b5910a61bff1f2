// The API's reference, drawn from its OpenAPI document.

import { brand, byId, fill, h } from "./dom.js";

const api = await (await fetch("/openapi.json")).json();
const resolved = (schema = {}) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").pop()] : schema);
const prose = (text = "") => text.split("`").map((piece, at) => (at % 2 ? h("code", piece) : piece));

function typeOf(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.join(" | ");
  return schema.items ? `[${typeOf(schema.items)}]` : schema.format === "binary" ? "file" : (schema.type ?? "any");
}

function fieldsOf(given) {
  const schema = resolved(given);
  if (schema.anyOf || schema.items) return fieldsOf(schema.items ?? schema.anyOf[0]);
  const named = Object.entries(schema.properties ?? {});
  return named.map(([name, field]) => ({ ...field, name, schema: field, required: schema.required?.includes(name) }));
}

function fields(title, listed) {
  const row = ({ name, schema, description, required }) =>
    h("tr", h("td", h("code", name), required && " *"), h("td.quiet", typeOf(schema)), h("td", prose(description)));
  return [h("h4", title), listed.length > 0 && h("table", listed.map(row))];
}

function contents(title, content = { "": {} }) {
  return Object.entries(content).map(([type, { schema }]) =>
    fields([title, type, schema && typeOf(schema)].filter(Boolean).join(" · "), fieldsOf(schema)),
  );
}

function operation({ method, path, summary, description, parameters, requestBody, responses }) {
  const [status, reply] = Object.entries(responses)[0];
  return h(
    "details.card.operation",
    h("summary", h("span.badge", method.toUpperCase()), h("code", path), h("small", summary)),
    h("p", prose(description)),
    parameters && fields("Parameters", parameters),
    requestBody && contents("Body", requestBody.content),
    contents(`Reply ${status}`, reply.content),
  );
}

const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, details]) => ({ ...details, method, path })),
);
const topics = [...Map.groupBy(operations, ({ tags }) => tags[0])];
const introduction = "Send `Authorization: Bearer TOKEN`. An error is `{error: {code, message, retryable}}`. ";
fill(
  byId("shelf"),
  brand(),
  h("h2", "API"),
  topics.map(([topic]) => h("a.entry", { href: `#${topic}` }, topic)),
);
fill(
  byId("screen"),
  h(
    "div.scroll.reference",
    h("h1", `API ${api.info.version}`),
    h("p", prose(introduction), h("a", { href: "/openapi.json" }, "OpenAPI document")),
    topics.map(([topic, own]) => [h("h2", { id: topic }, topic), own.map(operation)]),
  ),
);
