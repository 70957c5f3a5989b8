/* The native half of Shop.java. */
#include <jni.h>

JNIEXPORT jlong JNICALL Java_shop_Shop_callBack(JNIEnv *jni, jclass shop, jint times);

JNIEXPORT jlong JNICALL Java_shop_Shop_callBack(JNIEnv *jni, jclass shop, jint times) {
        jmethodID method = (*jni)->GetStaticMethodID(jni, shop, "calledBack", "()J");
        jlong sum = 0;

        for (jint i = 0; i < times; i++)
                sum ^= (*jni)->CallStaticLongMethod(jni, shop, method);
        return sum;
}
