// The browser's storage. One that blocks cookies refuses it, and then values last until a reload.

function open(kind) {
  const refused = new Map();
  return {
    get(name) {
      try {
        return refused.get(name) ?? JSON.parse(window[kind].getItem(`mixergan/${name}`));
      } catch {
        return null;
      }
    },
    set(name, value) {
      try {
        if (value === null) window[kind].removeItem(`mixergan/${name}`);
        else window[kind].setItem(`mixergan/${name}`, JSON.stringify(value));
        refused.delete(name);
      } catch {
        refused.set(name, value);
      }
    },
  };
}

export const tabStorage = open("sessionStorage");
export const browserStorage = open("localStorage");
