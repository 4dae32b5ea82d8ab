// Sending a large body, with its progress. Only XMLHttpRequest reports that for an upload.

/** Resolves to the server's response. `cutOff` is the error's message if none comes. */
export function post(path, body, progress, cutOff) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    request.upload.onprogress = progress;
    request.onerror = () => reject(new Error(cutOff));
    request.onload = () => resolve(new Response(request.response, { status: request.status, headers: { "content-type": request.getResponseHeader("content-type") } }));
    request.send(body);
  });
}
