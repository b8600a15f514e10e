// Talks to the server. Addresses are relative, so each carries the token in the page's path.

const collection = new URLSearchParams(location.search).get("collection");

/** Query parameters, less those without a value. An array gives one for each of its items. */
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => [name, one]),
  );
  return new URLSearchParams(pairs);
}

export const address = (path, parameters = {}) =>
  `api/${path}?${query({ ...parameters, collection })}`;

/** `body` is a file, or anything else as JSON. A failure throws the server's own message. */
export async function call(method, path, parameters, body) {
  const isFile = body instanceof Blob;
  const response = await fetch(address(path, parameters), {
    method,
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error(
      "gcsearch does not answer. Run `gcsearch serve` again, and open its new address.",
    );
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const get = (path, parameters) => call("GET", path, parameters);
export const post = (path, parameters, body) => call("POST", path, parameters, body);

export const pictureOf = (image, large) =>
  address(`images/${image.id}/picture`, { revision: image.revision, large });

const PAGE = 60;

/** The pages of the stored images that meet a filter. */
export async function* browse(filter = {}) {
  for (
    let after = 0, page;
    (page = await get("images", { ...filter, after, limit: PAGE })).length;
  ) {
    yield page.map((image) => ({ image }));
    after = page.at(-1).id;
  }
}

/** The pages of a model's ranking. */
export async function* ranking(name) {
  for (
    let offset = 0, page;
    (page = await get("model/hits", { name, offset, limit: PAGE })).length;
  ) {
    yield page;
    offset += PAGE;
  }
}
